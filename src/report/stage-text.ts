import { count, someOf } from '../collections.ts';
import type { StageStatus } from '../decide/rollout/types.ts';
import { describeTime } from './items.ts';
import { table, type Paint, type Row, type StateTone } from './terminal.ts';

// The words for a stage, shared by every view.

export function toneOfStage({ state }: StageStatus): StateTone {
  return state === 'up-to-date' ? 'good' : state === 'halted' ? 'bad' : 'warn';
}

export function stateOfStage({ state }: StageStatus): string {
  return state.replaceAll('-', ' ');
}

export function passedOf({ passed, clusters }: StageStatus): string {
  return `${passed} of ${clusters}`;
}

/** What it waits for, until when, and whom it passes over. */
export function detailOfStage({ reason, until, frozen }: StageStatus): string {
  const passedOver =
    frozen.length > 0 && `${count(frozen.length, 'frozen cluster')} passed over: ${someOf(frozen)}`;
  return [reason, until && `until ${describeTime(until)}`, passedOver].filter(Boolean).join('; ');
}

export function stageLines(stages: readonly StageStatus[], paint: Paint): string[] {
  const header: Row = { cells: ['STAGE', 'COMMIT', 'PASSED', 'STATE'].map((title) => ['dim', title]) };
  const rows = stages.map((stage): Row => ({
    cells: [
      stage.name,
      stage.commit?.slice(0, 7) ?? 'none',
      passedOf(stage),
      [toneOfStage(stage), stateOfStage(stage)],
      detailOfStage(stage),
    ],
  }));
  return table([header, ...rows], paint);
}
