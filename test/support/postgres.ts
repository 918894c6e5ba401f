import { afterAll, type TestContext } from "vitest";
import { programs, startPostgres, type TestPostgres } from "./postgres-server.ts";
import { needs } from "./programs.ts";

export { newSchema, type TestPostgres } from "./postgres-server.ts";

/** Call at the top of a test file. The first test that asks starts the server, and it ends with the file. */
export function usePostgres(): (context: TestContext) => Promise<TestPostgres> {
  let server: Promise<TestPostgres> | undefined;
  afterAll(async () => (await server)?.close());
  return (context) => {
    needs(context, programs, "PostgreSQL (apt install postgresql)");
    server ??= startPostgres();
    return server;
  };
}
