import type { CallOptions } from "../services/model/client.ts";
import type { Model, Question } from "../services/model/model.ts";
import { PLACEHOLDER_PREFIX, type Secrets } from "../services/secrets/secrets.ts";
import type { RunRecord } from "../services/store/record.ts";
import type { Message, Reply } from "../state/chat.ts";
import type { TercetError } from "../state/errors.ts";
import { eventsOf, type RunEvent } from "../state/events.ts";
import type { Limits } from "../state/options.ts";
import { Budget, type Ceiling } from "./budget.ts";

const ABOUT_PLACEHOLDERS = `A word that starts with ${PLACEHOLDER_PREFIX} stands for a secret. Copy it exactly: files get the real value.`;

export interface CallParts extends Pick<CallOptions, "signal" | "gate"> {
  model: Model;
  record: RunRecord;
  secrets: Secrets;
  limits: Limits;
  past: RunEvent[];
  /** A ceiling that the runs of a batch share. */
  ceiling?: Ceiling;
}

/** A run's model calls: each is budgeted and recorded, and none is bought twice. */
export class Calls {
  readonly budget: Budget;
  /** The first error of any node. It keeps the others from starting new calls. */
  failure?: TercetError;
  private readonly parts: CallParts;
  private readonly replies: Map<string, Reply>;

  constructor(parts: CallParts) {
    this.parts = parts;
    this.budget = new Budget(parts.limits, parts.past, parts.ceiling);
    this.replies = new Map(eventsOf(parts.past, "call").map((call) => [call.key, call.reply]));
  }

  /**
   * Asks the model, unless the record already holds the reply for `key`. `prompt` is what is new in the question.
   * The reply is masked, as the record has it, so that a resumed run goes the same way.
   */
  async ask(
    node: string,
    key: string,
    question: Question,
    prompt: Message[],
  ): Promise<{ reply: Reply; isFresh: boolean }> {
    const { model, record, secrets, limits, signal, gate } = this.parts;
    const recorded = this.replies.get(key);
    if (recorded) return { reply: recorded, isFresh: false };
    if (this.failure) throw this.failure;
    const messages = await secrets.maskAll(question.messages);
    if (messages[0] && messages.some(({ text }) => text.includes(PLACEHOLDER_PREFIX)))
      messages[0].text += `\n${ABOUT_PLACEHOLDERS}`;
    const { speaker } = question;
    const { ceiling } = this.budget;
    const [lane = node] = speaker.split("/");
    const options: CallOptions = {
      silenceSeconds: limits.timeout,
      signal,
      gate,
      reserve: ceiling?.reserve.bind(ceiling),
      onNote: (text) => record.add({ type: "note", node: lane, text }),
      onRetry: async ({ message, rateLimited, lostUsd }, waitMs) => {
        if (this.failure) throw this.failure;
        this.budget.checkTime(waitMs);
        await record.add({ type: "retry", node: lane, error: message, rateLimited, waitMs, lostUsd });
      },
    };
    const startedAt = Date.now();
    const { isUnaffordable, ...answer } = await this.budget.spend(() =>
      model.answer({ ...question, messages }, options),
    );
    const reply = await secrets.maskReply(answer.reply);
    await record.add({
      type: "call",
      node,
      speaker,
      key,
      ms: Date.now() - startedAt,
      prompt,
      ...answer,
      reply,
    });
    if (isUnaffordable && ceiling) throw ceiling.refusal;
    return { reply, isFresh: true };
  }
}
