// The kinds of configuration entry, each with what a new one starts from.

const listener = { Port: 8080, Protocol: 'http' };
const keyPair = { Certificate: '', PrivateKey: '' };

/** @type {Record<string, object>} */
export const templates = {
  'service-defaults': { Protocol: 'http' },
  'service-router': { Routes: [{ Match: { HTTP: { PathPrefix: '/' } }, Destination: { Service: '' } }] },
  'service-splitter': { Splits: [{ Weight: 100, Service: '' }] },
  'service-resolver': { ConnectTimeout: '5s' },
  'service-intentions': { Sources: [{ Name: '', Action: 'deny' }] },
  'proxy-defaults': { Name: 'global', Config: {} },
  mesh: { Name: 'mesh' },
  'exported-services': { Name: 'default', Services: [{ Name: '', Consumers: [{ Peer: '' }] }] },
  'jwt-provider': { Issuer: '', JSONWebKeySet: { Remote: { URI: '' } } },
  'ingress-gateway': { Listeners: [{ ...listener, Services: [{ Name: '' }] }] },
  'terminating-gateway': { Services: [{ Name: '' }] },
  'api-gateway': { Listeners: [{ Name: 'http', ...listener }] },
  'http-route': { Parents: [{ Name: '' }], Rules: [{ Services: [{ Name: '' }] }] },
  'tcp-route': { Parents: [{ Name: '' }], Services: [{ Name: '' }] },
  'inline-certificate': keyPair,
  'file-system-certificate': keyPair,
};
