// One WebSocket for the answers to all of a tab's reads. Browsers allow six HTTP connections
// to an agent for all tabs together, and do not count sockets among them. A read is still
// asked for over HTTP, where a reverse proxy can judge it, and the agent acknowledges it at once.

const path = '/v1/ui/socket';
const maxQueries = 32; // half of what the agent allows
const reconnectMs = 3000;
// A page asks something every second, so a socket that is silent for this long has died unnoticed.
const silenceMs = 15_000;
// How long to do without a socket once a request has reached an agent that does not have it.
const misdirectedMs = 30_000;

/** @type {WebSocket | undefined} */
let socket;
let socketID = ''; // the agent's first message gives it
let heardAt = 0;
let connectAfter = 0;
let lastID = 0;
/** @type {Map<number, {pieces: ArrayBuffer[], resolve: (response: Response | null) => void}>} */
const queries = new Map();

/** Whether a read can be answered over the socket. It never can behind a proxy that does not pass upgrades. */
export const socketHasRoom = () => socketID !== '' && queries.size < maxQueries;

/**
 * Is fetch, with the answer coming over the socket. It resolves to null if the socket is lost.
 * @param {string} url
 * @param {{headers: object, signal?: AbortSignal}} options
 * @returns {Promise<Response | null>}
 */
export async function socketFetch(url, { headers, signal }) {
  signal?.throwIfAborted();
  const [id, used] = [++lastID, socket];
  const { promise, resolve, reject } = Promise.withResolvers();
  queries.set(id, { pieces: [], resolve });
  // Aborting this request would leave it unknown whether the query runs, so it is cancelled once it does.
  const acknowledged = fetch(url, {
    headers: { ...headers, 'X-Muster-Socket': socketID, 'X-Muster-Query': id }, cache: 'no-store', signal: AbortSignal.timeout(silenceMs),
  }).then((response) => {
    if (response.status === 202) return;
    queries.delete(id);
    if (response.status !== 410) return resolve(response); // a refusal, such as a proxy's
    if (used === socket) disconnect(misdirectedMs);
    resolve(null);
  }, (error) => {
    reject(error);
    if (used === socket) disconnect();
  });
  const cancel = async () => {
    reject(signal.reason);
    await acknowledged;
    if (queries.has(id)) socket.send(JSON.stringify({ Cancel: id })); // it stays in queries until the agent has let go of it
  };
  signal?.addEventListener('abort', cancel);
  return promise.finally(() => signal?.removeEventListener('abort', cancel));
}

// An answer is any number of binary pieces, each after the query's ID, and then its status and headers as text.
function receive({ data }) {
  heardAt = Date.now();
  if (data instanceof ArrayBuffer) {
    queries.get(new DataView(data).getUint32(0))?.pieces.push(data.slice(4));
    return;
  }
  const { Socket, ID, Status, Header } = JSON.parse(data);
  if (Socket) socketID = Socket;
  if (!queries.has(ID)) return;
  const { pieces, resolve } = queries.get(ID);
  queries.delete(ID);
  const headers = Object.entries(Header).filter(([name]) => name.startsWith('X-Consul-'));
  const body = new Blob(pieces).stream();
  resolve(new Response(Header['Content-Encoding'] ? body.pipeThrough(new DecompressionStream('gzip')) : body, { status: Status, headers }));
}

function disconnect(pauseMs = 0) {
  socket.onmessage = socket.onclose = null;
  socket.close();
  [socket, socketID, connectAfter] = [undefined, '', Date.now() + pauseMs];
  for (const { resolve } of queries.values()) resolve(null);
  queries.clear();
}

/** Opens or replaces the socket if need be. A hidden tab follows nothing, so it lets its socket go. */
function maintain() {
  if (socket && Date.now() - heardAt > silenceMs) disconnect();
  if (socket || document.hidden || Date.now() < connectAfter) return;
  heardAt = Date.now();
  socket = new WebSocket(`${location.protocol.replace('http', 'ws')}//${location.host}${path}`);
  socket.binaryType = 'arraybuffer';
  socket.onmessage = receive;
  socket.onclose = () => disconnect();
}

maintain();
setInterval(maintain, reconnectMs);
document.addEventListener('visibilitychange', maintain);
