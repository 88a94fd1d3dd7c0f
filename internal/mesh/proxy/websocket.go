package proxy

import (
	"bufio"
	"io"
)

// tunnel completes an upgrade to WebSocket, and joins the two connections until both have ended.
func (x *exchange) tunnel(a *answer) *failure {
	defer a.release(false)
	client := x.client.(*http1Server) // only HTTP/1 requests are upgraded
	client.closing = true
	x.response = a.Response
	a.Header["Connection"], a.Header["Upgrade"] = []string{"Upgrade"}, []string{"websocket"}
	client.inform(a.StatusCode, a.Header)

	// Either side may have sent its first frames with its head.
	caller, upstream := x.session.conn, a.http1.stream
	if err := passBuffered(upstream, client.in); err != nil {
		return newFailure(causeReset, "%s closed the WebSocket: %v", x.service, err)
	}
	if err := passBuffered(caller, a.http1.in); err != nil {
		return newFailure(causeCancelled, "the caller left: %v", err)
	}
	counters := x.session.proxy.metrics.of(x.session.pair(x.session.bound(), x.service))
	x.received, x.sent = splice(caller, upstream, &x.activity, counters)
	upstream.Close()
	return x.abortion()
}

func passBuffered(dst io.Writer, src *bufio.Reader) error {
	_, err := io.CopyN(dst, src, int64(src.Buffered()))
	return err
}
