// The calls on a simulation's sockets, in words.

import { count, duration, quoted } from "./format.js";

// What a packet takes when nothing delays it, which is not worth a remark.
const USUAL_LATENCY = 1e6;

// What each call does to its socket if no bytes move, and the same to follow "fails to".
const DEEDS = {
  bind: ["binds", "bind"],
  listen: ["opens", "open"],
  connect: ["starts", "start"],
  connected: ["completes", "complete"],
  accept: ["accepts", "accept on"],
  write: ["writes nothing on", "write on"],
  read: ["reads the end of", "read on"],
  peek: ["peeks at the end of", "peek on"],
  "stop reading": ["ends its reading on", "end its reading on"],
  "stop writing": ["ends its writing on", "end its writing on"],
  close: ["closes", "close"],
  "close copy": ["closes one of its handles to", "close"],
};
// For a stream and for a datagram socket: the verb, and how it leads to the peer.
const TRANSFERS = { write: ["writes", "sends", "to"], read: ["reads", "receives", "from"], peek: ["peeks at", "peeks at", "from"] };

const peerOf = ({ peer, peerPort }) => `${peer === null ? "its peer" : quoted(peer)}${peerPort === null ? "" : `, port ${peerPort}`}`;

// Connections have the numbers that the deviations give them.
export function socketName(call) {
  const { usage, connection, port, peer } = call;
  const isUnix = port === null;
  switch (usage) {
    case "listener": return isUnix ? "Unix listener" : `listener on port ${port}`;
    case "datagram": return isUnix ? "Unix datagram socket" : port ? `UDP port ${port}` : "UDP socket";
    case "client": return isUnix ? `Unix connection ${connection}` : `connection ${connection} to ${peerOf(call)}`;
    case "server": return isUnix ? `Unix connection ${connection}` : `connection ${connection} from ${quoted(peer)}, port ${port}`;
    default: return "socket";
  }
}

// As `socketName`, for the middle of a sentence.
export function theSocket(call) {
  const name = socketName(call);
  return call.connection !== null || name.startsWith("UDP port") ? name : `a ${name}`;
}

const contentOf = ({ length, shown, bytes }) => (length === shown ? quoted(bytes, Infinity) : `${count(length, "byte")}, from ${quoted(bytes, Infinity)} on,`);

function failedDeed(call) {
  const { action, usage, error } = call;
  if (action === "bind") return `fails to bind ${call.peerPort === null ? "a Unix socket" : `port ${call.peerPort}`}: ${error}`;
  if (action === "connect") return `fails to connect to ${peerOf(call)}: ${error}`;
  if (action === "write" && usage === "datagram") return `fails to send to ${peerOf(call)}: ${error}`;
  return `fails to ${DEEDS[action][1]} ${theSocket(call)}: ${error}`;
}

function plainDeed(call) {
  const { action, usage, length } = call;
  const [onStream, onDatagram, towards] = TRANSFERS[action] ?? [];
  if (usage === "datagram" && towards) return `${onDatagram} ${contentOf(call)} ${towards} ${peerOf(call)}`;
  if (usage === "datagram" && action === "connect") return `connects ${theSocket(call)} to ${peerOf(call)}`;
  return length ? `${onStream} ${contentOf(call)} on ${theSocket(call)}` : `${DEEDS[action][0]} ${theSocket(call)}`;
}

// What was done to make something for another call to take.
export function sentVerb({ action, usage }) {
  if (action === "write") return usage === "datagram" ? "sent" : "written";
  return action === "connect" ? "started" : "ended";
}

// What was done with that.
export const takenVerb = ({ action }) => (action === "connect" ? "accepted" : "read");

// What a call does, to follow the name of the code that makes it.
export function deedOf(call) {
  const [source] = call.sources;
  const age = source ? call.at - source.at : 0;
  const late = age > USUAL_LATENCY ? `, ${duration(age)} after it was ${sentVerb(source)}` : "";
  return (call.error === null ? plainDeed(call) + late : failedDeed(call)) + (call.isUnwinding ? ", as it panics" : "");
}

// What a task had yet to hear of, if `call` was its latest.
export function unanswered(call) {
  if (!call || call.error !== null) return "";
  if (call.action === "connect" && call.usage === "client" && call.port !== null) return `, with ${socketName(call)} not complete`;
  return call.action === "write" ? `, with nothing read since ${contentOf(call)} was ${sentVerb(call)}` : "";
}
