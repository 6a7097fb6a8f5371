import { conda } from './conda.ts';
import { debian, debianChromium } from './debian.ts';
import { download } from './download.ts';
import { npm } from './npm.ts';
import { pip } from './pip.ts';
import type { Source, Tool } from './tool.ts';

const KUBERNETES = '1.34.3';
const os = process.platform;
const arch = process.arch === 'x64' ? 'amd64' : process.arch;

function github(repository: string, version: string, file: string, sums: string, member?: string): Source {
  const base = `https://github.com/${repository}/releases/download/v${version}`;
  return download({ url: `${base}/${file}`, checksums: `${base}/${sums}`, member });
}

/** The layout that GoReleaser gives a release by default. */
function goReleaser(repository: string, program: string, version: string): Source {
  const stem = `${program}_${version}`;
  return github(repository, version, `${stem}_${os}_${arch}.tar.gz`, `${stem}_checksums.txt`, program);
}

function etcdRelease(version: string): Source {
  const stem = `etcd-v${version}-${os}-${arch}`;
  const file = `${stem}.${os === 'darwin' ? 'zip' : 'tar.gz'}`;
  return github('etcd-io/etcd', version, file, 'SHA256SUMS', `${stem}/etcd`);
}

function sopsRelease(version: string): Source {
  return github('getsops/sops', version, `sops-v${version}.${os}.${arch}`, `sops-v${version}.checksums.txt`);
}

function registryRelease(version: string): Source {
  const file = `registry_${version}_${os}_${arch}.tar.gz`;
  return github('distribution/distribution', version, file, `${file}.sha256`, 'registry');
}

function kustomizeRelease(version: string): Source {
  const base = `https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv${version}`;
  return download({
    url: `${base}/kustomize_v${version}_${os}_${arch}.tar.gz`,
    checksums: `${base}/checksums.txt`,
    member: 'kustomize',
  });
}

function giteaRelease(version: string): Source {
  const file = `gitea-${version}-${os}-${arch}`;
  return github('go-gitea/gitea', version, file, `${file}.sha256`);
}

function actRelease(version: string): Source {
  const file = `act_${os === 'darwin' ? 'Darwin' : 'Linux'}_${arch === 'amd64' ? 'x86_64' : arch}.tar.gz`;
  return github('nektos/act', version, file, 'checksums.txt', 'act');
}

function promtoolRelease(version: string): Source {
  const stem = `prometheus-${version}.${os}-${arch}`;
  return github('prometheus/prometheus', version, `${stem}.tar.gz`, 'sha256sums.txt', `${stem}/promtool`);
}

function openssh(program: string): Tool {
  return { commands: [program], sources: [conda(program, 'openssh=10.5p1')] };
}

function nodeRelease(version: string): Source {
  const [base, stem] = [`https://nodejs.org/dist/v${version}`, `node-v${version}-${os}-${process.arch}`];
  const checksums = `${base}/SHASUMS256.txt`;
  return download({ url: `${base}/${stem}.tar.gz`, checksums, member: `${stem}/bin/node` });
}

/** On PATH, 1.33 to 1.39 count: older ones are outside the version skew that the pinned ones support. */
function kubernetes(program: string, condaPackage: string, versionArgs: string[]): Tool {
  const url = `https://dl.k8s.io/release/v${KUBERNETES}/bin/${os}/${arch}/${program}`;
  return {
    commands: [program],
    version: { args: versionArgs, pattern: /\bv1\.3[3-9]\./ },
    sources: [conda(program, `${condaPackage}=${KUBERNETES}`), download({ url, checksums: `${url}.sha256` })],
  };
}

/** On PATH, any version that matches `accepted` counts. */
function helm(version: string, accepted: string): Tool {
  const major = parseInt(version);
  const url = `https://get.helm.sh/helm-v${version}-${os}-${arch}.tar.gz`;
  return {
    commands: ['helm', `helm${major}`],
    version: { args: ['version', '--short'], pattern: new RegExp(`^v?${accepted}`) },
    sources: [
      conda('helm', `kubernetes-helm=${version}`),
      download({ url, checksums: `${url}.sha256sum`, member: `${os}-${arch}/helm` }),
    ],
  };
}

/** Every program that tests may ask for. */
export const CATALOG = {
  etcd: {
    commands: ['etcd'],
    version: { args: ['--version'], pattern: /^etcd Version: 3\.(4\.[1-9]\d|[5-9]\.)/ },
    sources: [conda('etcd', 'etcd=3.4.16'), etcdRelease('3.6.5')],
  },
  'kube-apiserver': kubernetes('kube-apiserver', 'kubernetes-server', ['--version']),
  'kube-controller-manager': kubernetes('kube-controller-manager', 'kubernetes-server', ['--version']),
  kubectl: kubernetes('kubectl', 'kubernetes-client', ['version', '--client']),
  helm: helm('4.2.0', '4\\.'),
  oldestHelm: helm('4.0.0', '4\\.0\\.0\\+'),
  helm3: helm('3.19.0', '3\\.'),
  sops: { commands: ['sops'], sources: [conda('sops', 'go-sops=3.13.1'), sopsRelease('3.13.1')] },
  // age signs its releases but publishes no checksums, so it has no download.
  'age-keygen': {
    commands: ['age-keygen'],
    sources: [conda('age-keygen', 'age=1.3.1'), debian('age-keygen', 'age')],
  },
  'docker-registry': {
    commands: ['docker-registry'],
    sources: [debian('docker-registry', 'docker-registry'), registryRelease('2.8.3')],
  },
  moto_server: {
    commands: ['moto_server'],
    // Without its server extra, moto still installs the command, which then fails on import.
    version: { args: ['--help'], pattern: /^usage:/ },
    sources: [
      conda('moto_server', 'moto=5.1.22', 'flask', 'flask-cors'),
      pip('moto_server', 'moto[server]==5.1.22'),
    ],
  },
  'cfn-lint': {
    commands: ['cfn-lint'],
    version: { args: ['--version'], pattern: /^cfn-lint 1\./ },
    // conda-forge's command imports cfnlint.__main__, which the package does not have.
    sources: [pip('cfn-lint', 'cfn-lint==1.47.1')],
  },
  node24: {
    commands: ['node', 'node24'],
    version: { args: ['--version'], pattern: /^v24\./ },
    sources: [conda('node', 'nodejs=24.16.0'), nodeRelease('24.16.0')],
  },
  bwrap: {
    commands: ['bwrap'],
    version: { args: ['--version'], pattern: /^bubblewrap / },
    sources: [conda('bwrap', 'bubblewrap=0.11.1'), debian('bwrap', 'bubblewrap')],
  },
  // It gives a command a terminal.
  script: {
    commands: ['script'],
    version: { args: ['--version'], pattern: /util-linux/ },
    sources: [debian('script', 'bsdutils')],
  },
  chromium: {
    commands: ['chromium', 'chromium-browser', 'google-chrome'],
    version: { args: ['--version'], pattern: /Chrom\w+ \d+\./ },
    sources: [debianChromium()],
  },
  kustomize: {
    commands: ['kustomize'],
    version: { args: ['version'], pattern: /^v?5\.8\./ },
    sources: [conda('kustomize', 'kustomize=5.8.1'), kustomizeRelease('5.8.1')],
  },
  cosign: {
    commands: ['cosign'],
    version: { args: ['version'], pattern: /GitVersion:\s+v?3\./ },
    sources: [
      conda('cosign', 'cosign=3.0.4'),
      github('sigstore/cosign', '3.0.4', `cosign-${os}-${arch}`, 'cosign_checksums.txt'),
    ],
  },
  ssh: openssh('ssh'),
  sshd: openssh('sshd'),
  'ssh-keygen': openssh('ssh-keygen'),
  // The path of its script, which needs node24.
  renovate: { commands: [], sources: [npm('renovate', '44.121.2', 'dist/renovate.js')] },
  flux: {
    commands: ['flux'],
    // Other programs are called flux too.
    version: { args: ['--version'], pattern: /^flux version v?2\./ },
    sources: [conda('flux', 'flux=2.8.8'), goReleaser('fluxcd/flux2', 'flux', '2.8.8')],
  },
  helmfile: {
    commands: ['helmfile'],
    version: { args: ['--version'], pattern: /^helmfile version v?1\./ },
    sources: [
      conda('helmfile', 'helmfile=1.5.2', 'kubernetes-helm=4.2.0'),
      goReleaser('helmfile/helmfile', 'helmfile', '1.5.2'),
    ],
  },
  gitea: {
    commands: ['gitea'],
    version: { args: ['--version'], pattern: /^gitea version 1\.25\./i },
    sources: [conda('gitea', 'gitea=1.25.5'), giteaRelease('1.25.5')],
  },
  act: {
    commands: ['act'],
    version: { args: ['--version'], pattern: /^act version / },
    sources: [conda('act', 'act=0.2.87'), actRelease('0.2.87')],
  },
  actionlint: {
    commands: ['actionlint'],
    sources: [
      conda('actionlint', 'actionlint=1.7.12'),
      goReleaser('rhysd/actionlint', 'actionlint', '1.7.12'),
    ],
  },
  // conda-forge's prometheus comes without it.
  promtool: {
    commands: ['promtool'],
    sources: [debian('promtool', 'prometheus'), promtoolRelease('2.42.0')],
  },
  // It brings the schemas of GitLab CI and of GitHub's actions.
  'check-jsonschema': { commands: [], sources: [pip('check-jsonschema', 'check-jsonschema==0.40.0')] },
} satisfies Record<string, Tool>;

export type ToolName = keyof typeof CATALOG;
