// One WebSocket for all of a tab's reads. Browsers allow six HTTP connections to an
// agent for all tabs together, and do not count sockets among them.

const path = '/v1/ui/socket';
const maxQueries = 32; // half of what the agent allows
const maxQueryLength = 4096; // likewise well within its limit
const reconnectMs = 3000;
// A page asks something every second, so a socket that is silent for this long has died unnoticed.
const silenceMs = 15_000;

/** @type {WebSocket | undefined} */
let socket;
let heardAt = 0;
let lastID = 0;
/** @type {Map<number, {pieces: ArrayBuffer[], resolve: (response: Response) => void, reject: (reason: Error) => void}>} */
const queries = new Map();

/** Whether a request can go over the socket. It never can behind a proxy that does not pass upgrades. @param {string} [url] */
export const socketHasRoom = (url = '') => socket?.readyState === WebSocket.OPEN && queries.size < maxQueries && url.length <= maxQueryLength;

/**
 * Is to the socket what fetch is to HTTP.
 * @param {string} url
 * @param {string} [token]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Response>}
 */
export function socketGet(url, token, signal) {
  signal?.throwIfAborted();
  const ID = ++lastID;
  const { promise, resolve, reject } = Promise.withResolvers();
  const cancel = () => {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify({ ID, Cancel: true }));
    reject(signal.reason); // it stays in queries until the agent has let go of it
  };
  queries.set(ID, { pieces: [], resolve, reject });
  socket.send(JSON.stringify({ ID, URL: url, Token: token }));
  signal?.addEventListener('abort', cancel);
  return promise.finally(() => signal?.removeEventListener('abort', cancel));
}

// An answer is any number of binary pieces, each after the query's ID, and then its status and headers as text.
function receive({ data }) {
  heardAt = Date.now();
  if (data instanceof ArrayBuffer) {
    queries.get(new DataView(data).getUint32(0)).pieces.push(data.slice(4));
    return;
  }
  const { ID, Status, Header } = JSON.parse(data);
  const { pieces, resolve } = queries.get(ID);
  queries.delete(ID);
  const headers = Object.entries(Header).filter(([name]) => name.startsWith('X-Consul-'));
  const body = new Blob(pieces).stream();
  resolve(new Response(Header['Content-Encoding'] ? body.pipeThrough(new DecompressionStream('gzip')) : body, { status: Status, headers }));
}

function disconnect() {
  socket.onmessage = socket.onclose = null;
  socket.close();
  socket = undefined;
  for (const { reject } of queries.values()) reject(new Error('The socket was closed.'));
  queries.clear();
}

/** Opens or replaces the socket if need be. A hidden tab follows nothing, so it lets its socket go. */
function maintain() {
  if (socket && Date.now() - heardAt > silenceMs) disconnect();
  if (socket || document.hidden) return;
  heardAt = Date.now();
  socket = new WebSocket(`${location.protocol.replace('http', 'ws')}//${location.host}${path}`);
  socket.binaryType = 'arraybuffer';
  socket.onmessage = receive;
  socket.onclose = disconnect;
}

maintain();
setInterval(maintain, reconnectMs);
document.addEventListener('visibilitychange', maintain);
