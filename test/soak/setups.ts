/** How one fleet of a campaign is run. */
export interface Setup {
  name: string;
  engine: 'helm' | 'flux';
  /** How each of its clusters is reached. Each is a stage, if there are two. */
  modes: ('push' | 'pull')[];
}

/** The fleets of a campaign take these in turn. */
export const SETUPS: Setup[] = [
  { name: 'push', engine: 'helm', modes: ['push'] },
  { name: 'stages', engine: 'helm', modes: ['push', 'push'] },
  { name: 'pull', engine: 'helm', modes: ['pull'] },
  { name: 'flux', engine: 'flux', modes: ['push'] },
  { name: 'pull, then push', engine: 'helm', modes: ['pull', 'push'] },
  { name: 'flux: push, then pull', engine: 'flux', modes: ['push', 'pull'] },
];

export const AGENT_TOKEN = 'a-token-for-the-campaign';
/** As the repository and the kubeconfig call the clusters. */
export const STAGES = ['early', 'late'];
