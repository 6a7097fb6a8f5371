import { API } from '../agent/protocol.ts';
import type { HttpRequest, HttpResponse } from './http.ts';
import { handleAgentRequest, type AgentApiContext } from './pull/agent-api.ts';
import { handleWatcher, type WatchContext } from './watch/routes.ts';

/** Every route but the webhook. They read only the store, so they need no git and no cluster. */
export function handleRequest(
  request: HttpRequest,
  context: AgentApiContext & WatchContext,
): Promise<HttpResponse> {
  return request.path.startsWith(`${API}/clusters/`)
    ? handleAgentRequest(request, context)
    : handleWatcher(request, context);
}
