import { InvalidRepository, type Place, type Problem } from '../fleet/problem.ts';
import { isObject, type Json } from '../json.ts';

/** A release of the old repository that is not in the new one, or not whole. */
export interface Unconverted {
  /** As `namespace/name`, or as much of that as is known. */
  readonly id: string;
  readonly place: Place;
  readonly cluster?: string | undefined;
  /** Nothing deploys it, so leaving it out is no problem. */
  readonly isUnused?: boolean;
}

/** All that a reader has to say. A problem is a thing that it could not convert, and a note is not. */
export class Findings {
  readonly problems: Problem[] = [];
  readonly notes: Problem[] = [];
  readonly unconverted: Unconverted[] = [];

  problem(place: Place, message: string, fix: string): void {
    this.problems.push({ ...place, message, fix });
  }

  note(place: Place, message: string, fix: string): void {
    this.notes.push({ ...place, message, fix });
  }

  /** Notes each field that the reader has not looked at, so that none is dropped in silence. */
  noteOtherFields(
    spec: Json | undefined,
    known: readonly string[],
    placeOf: (field: string) => Place,
    prefix = '',
  ): void {
    for (const [field, value] of Object.entries(isObject(spec) ? spec : {})) {
      if (known.includes(field) || !value) continue;
      this.note(placeOf(field), `${prefix}${field} is left out`, 'Fermata has no such setting.');
    }
  }

  /** Runs a step that may refuse its input. If it does, that is a problem, and `release` is not converted. */
  async attempt<T>(step: () => T | Promise<T>, release?: Unconverted): Promise<T | undefined> {
    try {
      return await step();
    } catch (error) {
      if (!(error instanceof InvalidRepository)) throw error;
      const subject = release ? `${release.id} is not converted: ` : '';
      this.problems.push(...error.problems.map((one) => ({ ...one, message: subject + one.message })));
      if (release) this.unconverted.push(release);
      return undefined;
    }
  }

  add(other: Findings): void {
    this.problems.push(...other.problems);
    this.notes.push(...other.notes);
    this.unconverted.push(...other.unconverted);
  }
}
