import { delimiter, join } from "node:path";
import { baseEnvironment, type Sandbox, shellFor } from "./sandbox.ts";

const HARMLESS = /^(PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|LC_[A-Z]+)$/;

/** A list of what is let through, since no list of secrets' names is ever complete. */
export function environmentWithoutSecrets(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => HARMLESS.test(name)));
}

/** No sandbox: commands run as the host's user, and `readOnly` binds nobody. */
export function host(env: Readonly<Record<string, string>>, pathPrepend: readonly string[]): Sandbox {
  return ({ script, workspace, folder, pty, maxFileBytes }) => {
    const [file, ...args] = shellFor(script, { fileBytes: maxFileBytes });
    const PATH = [...pathPrepend, process.env.PATH ?? "/usr/bin:/bin"].join(delimiter);
    return {
      file,
      args,
      cwd: join(workspace.root, folder),
      env: { ...baseEnvironment(pty), ...environmentWithoutSecrets(), PATH, ...env },
    };
  };
}
