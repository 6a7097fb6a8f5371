import { createPublicKey, verify } from 'node:crypto';

import { dsse } from '@sigstore/core';
import * as z from 'zod';

import { jsonIn, objectsAt, textAt, type Json } from '../../json.ts';
import { chartError } from '../chart-error.ts';
import { documentOf, MANIFEST_TYPES, type OciSession } from './oci-session.ts';

// What `cosign verify --key KEY --insecure-ignore-tlog` checks. It is done here, in the session that has the login,
// because the program is larger than a function has room for.

const BUNDLE = /^application\/vnd\.dev\.sigstore\.bundle/;
const SIGNING = 'https://sigstore.dev/cosign/sign/v1';
const OLDER_SIGNATURE = 'dev.cosignproject.cosign/signature';
const MOST_SIGNATURES = 100;

const descriptors = z
  .array(
    z.object({
      mediaType: z.string(),
      digest: z.string().regex(/^sha\d+:[0-9a-f]+$/),
      annotations: z.record(z.string(), z.string()).nullish(),
    }),
  )
  .nullish()
  .transform((items) => (items ?? []).slice(0, MOST_SIGNATURES));
const manifest = z.object({ layers: descriptors, manifests: descriptors });

/** Bytes, a signature of them, and the digests of the manifests that they say are signed. */
interface Signed {
  readonly bytes: Buffer;
  readonly signature: string;
  readonly subjects: readonly (string | undefined)[];
}

/** Throws unless the key has signed the manifest with this digest. */
export async function requireSignature(
  session: OciSession,
  digest: string,
  pem: string,
  subject: string,
): Promise<void> {
  const key = createPublicKey(pem);
  const algorithm = key.asymmetricKeyType === 'ed25519' ? null : 'sha256';
  let hasOthers = false;
  for await (const { bytes, signature, subjects } of signaturesOf(session, digest)) {
    if (subjects.includes(digest) && verify(algorithm, bytes, key, Buffer.from(signature, 'base64'))) return;
    hasOthers = true;
  }
  throw chartError(
    `${subject} ${hasOthers ? 'has no signature that the key of its registries entry verifies' : 'is not signed'}`,
    `If you trust it, sign ${digest} with cosign sign --key. Otherwise find out who pushed it.`,
  );
}

async function* signaturesOf(session: OciSession, digest: string): AsyncGenerator<Signed> {
  const read = async (path: string): Promise<z.output<typeof manifest> | undefined> => {
    const answer = await session.get(session.urlOf(path), MANIFEST_TYPES);
    // Registries that lack the referrers API say so in several ways.
    return [400, 404, 405, 406].includes(answer.status)
      ? undefined
      : documentOf(answer, session.access, manifest, 'a manifest');
  };
  const tag = digest.replace(':', '-');

  // cosign 3 attaches a bundle to the manifest.
  const referrers = (await read(`referrers/${digest}`)) ?? (await read(`manifests/${tag}`));
  for (const referrer of referrers?.manifests ?? []) {
    const layer = (await read(`manifests/${referrer.digest}`))?.layers.find(({ mediaType }) =>
      BUNDLE.test(mediaType),
    );
    if (layer) yield* inBundle(jsonIn(String(await session.blob(layer.digest))));
  }
  // cosign 2 pushes a tag.
  for (const layer of (await read(`manifests/${tag}.sig`))?.layers ?? []) {
    const bytes = await session.blob(layer.digest);
    const subjects = [textAt(jsonIn(String(bytes)), 'critical', 'image', 'docker-manifest-digest')];
    yield { bytes, subjects, signature: layer.annotations?.[OLDER_SIGNATURE] ?? '' };
  }
}

/** An attestation, such as a scanner's report, is signed too, and approves nothing. */
function inBundle(bundle: Json | undefined): Signed[] {
  const payload = Buffer.from(textAt(bundle, 'dsseEnvelope', 'payload') ?? '', 'base64');
  const statement = jsonIn(String(payload));
  if (textAt(statement, 'predicateType') !== SIGNING) return [];
  const bytes = dsse.preAuthEncoding(textAt(bundle, 'dsseEnvelope', 'payloadType') ?? '', payload);
  const subjects = objectsAt(statement, 'subject').map(
    (one) => `sha256:${textAt(one, 'digest', 'sha256') ?? ''}`,
  );
  return objectsAt(bundle, 'dsseEnvelope', 'signatures').map((one) => ({
    bytes,
    subjects,
    signature: textAt(one, 'sig') ?? '',
  }));
}
