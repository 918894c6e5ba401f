import { commandSuite } from "./suite.ts";

commandSuite({ mode: "off" }, process.platform === "linux", "Linux's flock and setsid");
