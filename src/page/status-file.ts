import { statusLines } from '../report/status-text.ts';
import { painter } from '../report/terminal.ts';
import { fleetPage } from './documents.ts';
import { fleetView, type ShownFleet } from './fleet-view.ts';

/** The fleet page as a file, as of an ISO time. */
export function statusFile(shown: ShownFleet, at: string): string {
  const plainText = statusLines(shown.clusters, painter(false), shown.stages, shown.warnings).join('\n');
  return fleetPage({ view: fleetView(shown), at, isLive: false }, plainText).html;
}
