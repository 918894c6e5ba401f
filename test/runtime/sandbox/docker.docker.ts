// For a Linux machine with a Docker engine: npm run test:docker
import { spawnSync } from "node:child_process";
import { commandSuite, isolationSuite } from "./suite.ts";

const isReady = spawnSync("docker", ["run", "--rm", "debian:stable-slim", "true"]).status === 0;

commandSuite({ backend: "docker" }, isReady, "a Docker engine");
isolationSuite({ backend: "docker" });
