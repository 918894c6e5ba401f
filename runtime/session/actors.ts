// Gives the charts their actors. Each is a plain function of its chart's context, so one set serves every session.
import type { ActorRefFrom, AnyActorRef } from "xstate";
import { answerMachine } from "../../machines/answer/chart.ts";
import type { Recovery } from "../../machines/answer/context.ts";
import { runMachine } from "../../machines/run/chart.ts";
import { sessionMachine } from "../../machines/session/chart.ts";
import { operationMachine } from "../../machines/session/operation.ts";
import { ReactorError } from "../config/error.ts";
import { accept, awaitPause, enterLane } from "./accepting.ts";
import { attempt, chooseProfile, compact, retireProfile } from "./answering.ts";
import { deliveryLogic } from "./delivery.ts";
import { acquire, loadBacklog, type Operation, perform, release } from "./leasing.ts";
import type { LiveRun } from "./live-run.ts";
import type { LiveSession } from "./live-session.ts";
import { noticeOf } from "./notices.ts";
import { prepare, recover } from "./preparing.ts";
import { askApproval, flush, record, redeliver, stopWork, uncountStart, writeOff } from "./recording.ts";
import { boundTo, task } from "./task.ts";

/** The chart that invoked it hears of an error. A subscriber with no handler for one would end the process. */
const ignore = () => {};

const answer = answerMachine.provide({
  actors: {
    chooseProfile: task(chooseProfile),
    attempt: task(attempt),
    compact: task(compact),
    retireProfile: task(retireProfile),
  },
  actions: {
    follow(args) {
      const run = boundTo<LiveRun>(args);
      const self: AnyActorRef = args.self;
      self.on("recovery", (event: Recovery) => run.feed.emit({ type: "notice", notice: noticeOf(event) }));
      self.subscribe(({ context }) => {
        run.answer = context;
        run.session.show(run);
      }, ignore);
    },
  },
});

const run = runMachine.provide({
  actors: {
    answer,
    delivery: deliveryLogic(),
    accept: task(accept),
    awaitPause: task(awaitPause),
    enterLane: task(enterLane),
    recover: task(recover),
    prepare: task(prepare),
    flush: task(flush),
    askApproval: task(askApproval),
    record: task(record),
    stopWork: task(stopWork),
    redeliver: task(redeliver),
    writeOff: task(writeOff),
    uncountStart: task(uncountStart),
  },
  actions: {
    follow(args) {
      const run = boundTo<LiveRun>(args);
      run.session.follow(run, args.self as ActorRefFrom<typeof runMachine>);
    },
  },
});

const operation = operationMachine.provide({
  actors: { perform: task(perform) },
  actions: { reject: (args, { code, message }) => boundTo<Operation>(args).reject(new ReactorError(code, message)) },
});

export const sessionLogic = sessionMachine.provide({
  actors: { run, operation, acquire: task(acquire), loadBacklog: task(loadBacklog), release: task(release) },
  actions: { passOnMessages: (args, { from, to }) => boundTo<LiveSession>(args).passOnMessages(from, to) },
});
