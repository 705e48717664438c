// Requests to the server. Aborting a request closes its connection, which cancels its job.

const CONNECTION_ERROR = "The server does not respond. Is DAAF still running?";
const ERROR_PREFIX = "daaf: ";

// Sends a POST request, or a GET request if there is no `body`. Errors have a message for the user.
export async function fetchJson(path, body, signal) {
  let response;
  try {
    response = await fetch(path, { method: body ? "POST" : "GET", body, signal });
  } catch (error) {
    throw signal?.aborted ? error : new Error(CONNECTION_ERROR);
  }
  if (response.ok) return response.json();
  if (response.headers.get("content-type") === "application/json") {
    const { error, isAlignmentError } = await response.json();
    throw Object.assign(new Error(error), { isAlignmentError });
  }
  // The middleware rejects requests in plain text, because it also serves the HTTP API.
  const text = await response.text();
  if (!text.startsWith(ERROR_PREFIX)) throw new Error(CONNECTION_ERROR);
  const message = text.slice(ERROR_PREFIX.length).trim();
  throw new Error(`${message[0].toUpperCase()}${message.slice(1)}.`);
}

// Wraps `job(signal)` so that one call runs at a time. Calls that arrive meanwhile
// are coalesced into one. With `abortRunning`, the running call is aborted instead of awaited.
export function coalesceCalls(job) {
  let runningController = null;
  let hasPendingCall = false;
  async function runJob({ abortRunning = false } = {}) {
    if (abortRunning) runningController?.abort();
    else if (runningController) {
      hasPendingCall = true;
      return;
    }
    const controller = new AbortController();
    runningController = controller;
    hasPendingCall = false;
    try {
      await job(controller.signal);
    } finally {
      if (runningController === controller) {
        runningController = null;
        if (hasPendingCall) runJob();
      }
    }
  }
  return runJob;
}
