import * as z from 'zod';

import { valueAt } from '../json.ts';
import { unless } from './api-error.ts';
import type { KubeClient } from './client.ts';

// What the API server makes of the caller. A review is posted, and nothing is stored.

const userSchema = z.object({
  username: z.string(),
  uid: z.string().optional(),
  groups: z.array(z.string()).default([]),
  extra: z.record(z.string(), z.array(z.string())).optional(),
});
export type User = z.output<typeof userSchema>;

export interface Right {
  readonly verb: string;
  readonly group: string;
  readonly resource: string;
  /** Absent for the whole cluster. */
  readonly namespace?: string | undefined;
}

/** Nothing from a cluster older than Kubernetes 1.28, which cannot be asked. */
export async function whoAmI({ transport }: KubeClient): Promise<User | undefined> {
  const apiVersion = 'authentication.k8s.io/v1';
  const body = { apiVersion, kind: 'SelfSubjectReview' };
  const review = transport.send({ method: 'POST', path: `/apis/${apiVersion}/selfsubjectreviews`, body });
  return userSchema.safeParse(valueAt(await unless([404], review), 'status', 'userInfo')).data;
}

export async function isAllowed({ transport }: KubeClient, right: Right): Promise<boolean> {
  const apiVersion = 'authorization.k8s.io/v1';
  const body = { apiVersion, kind: 'SelfSubjectAccessReview', spec: { resourceAttributes: { ...right } } };
  const review = await transport.send({
    method: 'POST',
    path: `/apis/${apiVersion}/selfsubjectaccessreviews`,
    body,
  });
  return valueAt(review, 'status', 'allowed') === true;
}
