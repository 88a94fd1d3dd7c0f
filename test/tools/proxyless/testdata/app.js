// "serve ADDRESS NAME" answers every call with its name. "call" makes a call for each
// line that it reads, "TARGET METHOD [HEADER]", and prints the answer or the status.
const grpc = require('@grpc/grpc-js');
const xds = require('@grpc/grpc-js-xds');
const readline = require('node:readline');

xds.register();
const [mode, address, name] = process.argv.slice(2);

// A google.protobuf.StringValue of under 128 bytes.
const encode = (text) => Buffer.concat([Buffer.from([0x0a, text.length]), Buffer.from(text)]);
const decode = (bytes) => bytes.subarray(2).toString();

if (mode === 'serve') {
  const server = new xds.XdsServer();
  for (const path of ['/shop.Stock/Get', '/shop.Stock/Put']) {
    server.register(path, (_, reply) => reply(null, name), encode, decode, 'unary');
  }
  const credentials = new xds.XdsServerCredentials(grpc.ServerCredentials.createInsecure());
  server.bindAsync(address, credentials, (error) => {
    if (error) throw error;
  });
} else {
  const clients = {};
  readline.createInterface({ input: process.stdin }).on('line', (line) => {
    const [target, method, header] = line.split(' ');
    clients[target] ??= new grpc.Client(target, new xds.XdsChannelCredentials(grpc.credentials.createInsecure()));
    const metadata = new grpc.Metadata();
    if (header) metadata.set(header, 'yes');
    clients[target].makeUnaryRequest(method, encode, decode, 'hi', metadata, { deadline: Date.now() + 20000 }, (error, answer) => {
      if (error) console.error(error.message);
      console.log(error ? `code ${error.code}` : answer);
    });
  });
}
