/** Keeps secrets out of what a model, a log or a report is given. */
export class Secrets {
  private readonly apiKey: string;

  constructor(apiKey: string = "") {
    this.apiKey = apiKey;
  }

  /** Short placeholder keys are ordinary words. */
  async mask(text: string): Promise<string> {
    return this.apiKey.length < 12 ? text : text.replaceAll(this.apiKey, "[key]");
  }
}
