/** The lines of one file that hold code, counted from 1. Both lists are empty for a file that was never loaded. */
export interface FileCoverage {
  ran: number[];
  missed: number[];
}

/** By path from the project's top. A file that could not be measured is absent. */
export type Coverage = Record<string, FileCoverage>;
