// `pi-reactor/cluster`: for hosts that start workers from code. Callers need only `cluster.databaseUrl`.
export { startWorker, type Worker, type WorkerOptions } from "./worker/worker.ts";
