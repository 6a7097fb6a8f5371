import type { NoticeEvent, Receiver } from '../fleet/notifications.ts';
import { textOf } from './notice-text.ts';
import type { Notice } from './notice.ts';

export const BODIES: Readonly<Record<Receiver['type'], (notice: Notice) => object>> = {
  slack: slackBody,
  teams: teamsBody,
  webhook: (notice) => notice,
};

const LOOKS: Readonly<Record<NoticeEvent, { readonly sign: string; readonly colour: string }>> = {
  failed: { sign: '🔴', colour: 'Attention' },
  halted: { sign: '🔴', colour: 'Attention' },
  held: { sign: '🟡', colour: 'Warning' },
  drifted: { sign: '🟡', colour: 'Warning' },
  recovered: { sign: '🟢', colour: 'Good' },
  deployed: { sign: '🟢', colour: 'Good' },
};

/** For an incoming webhook. `text` is what a phone's notification shows. */
function slackBody(notice: Notice): object {
  const { title, causes, footer } = textOf(notice);
  const escape = (text: string): string =>
    text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
  const plain = (text: string): object => ({ type: 'plain_text', text: escape(text), emoji: false });
  const section = (text: string): object => ({ type: 'section', text: plain(text) });
  return {
    text: escape(title),
    mrkdwn: false,
    unfurl_links: false,
    unfurl_media: false,
    blocks: [
      section(`${LOOKS[notice.event].sign} ${title}`),
      ...causes.flatMap(({ heading, lines }) => [
        ...(heading === undefined ? [] : [{ type: 'divider' }, section(heading)]),
        ...lines.map(section),
      ]),
      ...(footer === undefined ? [] : [{ type: 'context', elements: [plain(footer)] }]),
    ],
  };
}

/** An Adaptive Card, for a workflow's webhook. A TextBlock would read Markdown, and a TextRun does not. */
function teamsBody(notice: Notice): object {
  const { title, causes, footer } = textOf(notice);
  const block = (text: string, style?: object, spacing = 'Small'): object => ({
    type: 'RichTextBlock',
    spacing,
    inlines: [{ type: 'TextRun', text, ...style }],
  });
  const body = [
    block(title, { weight: 'Bolder', size: 'Medium', color: LOOKS[notice.event].colour }),
    ...causes.flatMap(({ heading, lines }) => [
      ...(heading === undefined ? [] : [block(heading, { weight: 'Bolder' }, 'Large')]),
      ...lines.map((line) => block(line)),
    ]),
    ...(footer === undefined ? [] : [block(footer, { isSubtle: true }, 'Large')]),
  ];
  const content = { type: 'AdaptiveCard', version: '1.4', msteams: { width: 'Full' }, body };
  return {
    type: 'message',
    attachments: [{ contentType: 'application/vnd.microsoft.card.adaptive', content }],
  };
}
