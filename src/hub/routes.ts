import { API } from '../agent/protocol.ts';
import type { HttpRequest, HttpResponse } from './http.ts';
import { handleAgentRequest, type AgentApiContext } from './pull/agent-api.ts';
import { handleStatusRequest, type StatusContext } from './status/routes.ts';

/** Every route but the webhook. They read only the store, so they need no git and no cluster. */
export function handleRequest(
  request: HttpRequest,
  context: AgentApiContext & StatusContext,
): Promise<HttpResponse> {
  return request.path.startsWith(`${API}/clusters/`)
    ? handleAgentRequest(request, context)
    : handleStatusRequest(request, context);
}
