import type { Question } from "../services/model/model.ts";
import type { Run } from "./run.ts";
import type { Message, Reply } from "../state/chat.ts";

/** What a node is handed beside its state. */
export interface Context {
  run: Run;
  /** The node's name, with its lane if it is one of several: `coder:2`. */
  speaker: string;
  /** Adds a line to the progress and the record. */
  note: (text: string) => Promise<void>;
  /** One model call, with retries, budget and record. After a resume, finished calls are answered from the record. */
  ask: (
    question: Omit<Question, "speaker" | "roles"> & AskOptions,
  ) => Promise<{ reply: Reply; isFresh: boolean }>;
}

export interface AskOptions {
  /** The messages that are new since the last call, for the record. */
  prompt: Message[];
  /** Use the stronger model, if one is set. */
  escalate?: boolean;
  /** Calls are numbered within a series. Side calls take their own, so as not to shift the main one. */
  series?: string;
}
