import { Refusal } from "./refusal.ts";

export interface Match<Route> {
  readonly route: Route;
  /** What stood for the `:name` in the route's path, or "". */
  readonly id: string;
}

/** Routes are named by method and path, as in `GET /sessions/:key/history`. A request that none takes is refused. */
export function createRouter<Route>(routes: Readonly<Record<string, Route>>) {
  const table = Object.entries(routes).map(([name, route]) => {
    const [method = "", path = ""] = name.split(" ");
    const pattern = new RegExp(`^${path.split(/:\w+/).map(RegExp.escape).join("([^/]+)")}$`);
    return { method, pattern, route };
  });

  return (method: string, path: string): Match<Route> => {
    const onPath = table.filter(({ pattern }) => pattern.test(path));
    const found = onPath.find((entry) => entry.method === method);
    if (found) return { route: found.route, id: decoded(found.pattern.exec(path)?.[1] ?? "") };
    const allow = onPath.map((entry) => entry.method).join(", ");
    if (allow) throw new Refusal("wrong_method", `This path takes ${allow}.`, { headers: { allow } });
    throw new Refusal("not_found", `No such path. There are: ${Object.keys(routes).join(", ")}.`);
  };
}

function decoded(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new Refusal("bad_request", "The path is not percent-encoded UTF-8.");
  }
}
