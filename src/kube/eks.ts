import { DescribeClusterCommand, EKSClient } from '@aws-sdk/client-eks';
import { AssumeRoleCommand, STSClient } from '@aws-sdk/client-sts';
import { SignatureV4 } from '@smithy/signature-v4';

import { coalesce } from '../async.ts';
import type { Environment } from '../environment.ts';
import { FermataError } from '../errors.ts';
import type { Connection } from '../fleet/documents.ts';
import { connectionHint } from '../http/no-answer.ts';
import { describeAwsError, type AwsCredentials } from '../secrets/aws-client.ts';
import { sdkSettings } from '../secrets/aws-http.ts';
import type { Endpoint } from './endpoint.ts';
import { renewable } from './renewable.ts';

type EksCluster = NonNullable<Connection['eks']>;
type Credentials = () => Promise<AwsCredentials>;

const SIGN_EVERY = 30_000;
/** A token stops working with the session that signed it, and helm keeps one for a whole render. */
const RENEW_SESSION_BEFORE = 5 * 60_000;

/** Runs `use` with an EKS cluster's endpoint. Tokens are signed in this process, so it needs no `aws` program. */
export async function usingEks<T>(
  eks: EksCluster,
  env: Environment,
  use: (endpoint: Endpoint) => Promise<T>,
): Promise<T> {
  const sts = new STSClient(sdkSettings(env, 'STS', eks.region));
  const credentials = eks.roleArn === undefined ? sts.config.credentials : sessionOf(eks.roleArn, sts);
  try {
    const cluster = await describe(eks, env, credentials);
    const access = renewable(async () => ({
      value: { cluster, user: { token: await signToken(eks, sts, credentials) } },
      expires: Date.now() + SIGN_EVERY,
    }));
    return await use({ server: cluster.server, access });
  } finally {
    sts.destroy();
  }
}

function sessionOf(roleArn: string, sts: STSClient): Credentials {
  let session: { credentials: AwsCredentials; renewAt: number } | undefined;
  return coalesce(async () => {
    if (session && session.renewAt > Date.now()) return session.credentials;
    try {
      const answer = await sts.send(new AssumeRoleCommand({ RoleArn: roleArn, RoleSessionName: 'fermata' }));
      const { AccessKeyId, SecretAccessKey, SessionToken, Expiration } = answer.Credentials ?? {};
      if (!AccessKeyId || !SecretAccessKey || !Expiration) throw new Error('STS answered with no session');
      session = {
        credentials: {
          accessKeyId: AccessKeyId,
          secretAccessKey: SecretAccessKey,
          sessionToken: SessionToken,
        },
        renewAt: Expiration.getTime() - RENEW_SESSION_BEFORE,
      };
      return session.credentials;
    } catch (cause) {
      throw new FermataError('connection', `cannot assume ${roleArn}: ${describeAwsError(cause)}`, {
        hint:
          connectionHint(cause) ??
          "Check that the role trusts this process's AWS identity. On Lambda, list it in FERMATA_EKS_ROLES.",
        cause,
      });
    }
  });
}

async function describe(
  { name, region }: EksCluster,
  env: Environment,
  credentials: Credentials,
): Promise<{ server: string; 'certificate-authority-data': string }> {
  const client = new EKSClient({ ...sdkSettings(env, 'EKS', region), credentials });
  try {
    const { cluster } = await client.send(new DescribeClusterCommand({ name }));
    const [server, authority] = [cluster?.endpoint, cluster?.certificateAuthority?.data];
    if (!server || !authority) throw new Error(`it has no endpoint while ${cluster?.status ?? 'unknown'}`);
    return { server, 'certificate-authority-data': authority };
  } catch (cause) {
    if (cause instanceof FermataError) throw cause;
    const message = `cannot look up the EKS cluster ${name} in ${region}: ${describeAwsError(cause)}`;
    throw new FermataError('connection', message, {
      hint:
        connectionHint(cause) ??
        'Check its name and region, and that the AWS credentials allow eks:DescribeCluster.',
      cause,
    });
  } finally {
    client.destroy();
  }
}

/** A presigned request, which the cluster sends to STS to learn who signed it. EKS honours it for 15 minutes. */
async function signToken(
  { name, region }: EksCluster,
  sts: STSClient,
  credentials: Credentials,
): Promise<string> {
  const { protocol, hostname, origin } = sts.config.endpointProvider({ Region: region }).url;
  const signer = new SignatureV4({ service: 'sts', region, credentials, sha256: sts.config.sha256 });
  const { query = {} } = await signer.presign(
    {
      method: 'GET',
      protocol,
      hostname,
      path: '/',
      query: { Action: 'GetCallerIdentity', Version: '2011-06-15' },
      headers: { host: hostname, 'x-k8s-aws-id': name },
    },
    { expiresIn: 60 },
  );
  const search = Object.entries(query).map(([key, value]) => `${key}=${encodeURIComponent(String(value))}`);
  return `k8s-aws-v1.${Buffer.from(`${origin}/?${search.join('&')}`).toString('base64url')}`;
}
