// Gives the charts their actors. Each is a plain function of its chart's context, so one set serves every session.
import type { ActorRefFrom, AnyActorRef } from "xstate";
import { answerMachine } from "../../machines/answer/chart.ts";
import type { Recovery } from "../../machines/answer/context.ts";
import { runMachine } from "../../machines/run/chart.ts";
import { sessionMachine } from "../../machines/session/chart.ts";
import { operationMachine } from "../../machines/session/operation.ts";
import type { Charts } from "../api.ts";
import { ReactorError } from "../config/error.ts";
import { attempt, chooseProfile, compact, retireProfile } from "./answer/answering.ts";
import { noticeOf } from "./answer/notices.ts";
import { acquire, loadBacklog, type Operation, perform, release } from "./leasing.ts";
import type { LiveSession } from "./live-session.ts";
import { accept, awaitPause, enterLane, transform } from "./run/accepting.ts";
import { deliveryLogic } from "./run/delivery.ts";
import type { LiveRun } from "./run/live-run.ts";
import { prepare, recover } from "./run/preparing.ts";
import { askApproval, flush, record, redeliver, stopWork, uncountStart, writeOff } from "./run/recording.ts";
import { boundTo, task } from "./task.ts";

const answerLogic = (chart = answerMachine) =>
  chart.provide({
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
        self.subscribe({
          next({ context }) {
            run.answer = context;
            run.session.show(run);
          },
          // A guard has thrown, which the run hears of. XState leaves a failed actor's children at work.
          error() {
            for (const child of Object.values<AnyActorRef>(self.getSnapshot().children))
              child.send({ type: "xstate.stop" });
          },
        });
      },
    },
  });

const runLogic = (charts: Charts) =>
  runMachine.provide({
    actors: {
      answer: answerLogic(charts.answer),
      delivery: deliveryLogic(charts.delivery),
      transform: task(transform),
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

export type SessionLogic = typeof sessionMachine;

/** Made once for a runtime: a chart that is built for each actor costs ten times the actor. */
export const sessionLogic = (charts: Charts = {}): SessionLogic =>
  sessionMachine.provide({
    actors: {
      run: runLogic(charts),
      operation,
      acquire: task(acquire),
      loadBacklog: task(loadBacklog),
      release: task(release),
    },
    actions: { passOnMessages: (args, { from, to }) => boundTo<LiveSession>(args).passOnMessages(from, to) },
  });
