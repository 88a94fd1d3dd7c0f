package proxy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"muster/internal/lib/logging"
	"muster/internal/mesh/plan"
)

// maxQueuedLogBytes may wait for a slow access log. Later lines are dropped, and counted there.
const maxQueuedLogBytes = 1 << 20

// defaultLogFormat has the keys of Consul's default format that the proxy has values for.
// It leaves out the query, which may hold a token.
const defaultLogFormat = `{
	"start_time": "%START_TIME%", "duration": "%DURATION%",
	"method": "%REQ(:METHOD)%", "authority": "%REQ(:AUTHORITY)%", "path": "%REQ_WITHOUT_QUERY(:PATH)%", "protocol": "%PROTOCOL%",
	"user_agent": "%REQ(USER-AGENT)%", "request_id": "%REQ(X-REQUEST-ID)%", "x_forwarded_for": "%REQ(X-FORWARDED-FOR)%",
	"response_code": "%RESPONSE_CODE%", "response_flags": "%RESPONSE_FLAGS%", "response_code_details": "%RESPONSE_CODE_DETAILS%",
	"bytes_received": "%BYTES_RECEIVED%", "bytes_sent": "%BYTES_SENT%",
	"downstream_remote_address": "%DOWNSTREAM_REMOTE_ADDRESS%", "downstream_local_address": "%DOWNSTREAM_LOCAL_ADDRESS%",
	"downstream_peer_uri_san": "%DOWNSTREAM_PEER_URI_SAN%", "requested_server_name": "%REQUESTED_SERVER_NAME%",
	"upstream_cluster": "%UPSTREAM_CLUSTER%", "upstream_host": "%UPSTREAM_HOST%",
	"upstream_transport_failure_reason": "%UPSTREAM_TRANSPORT_FAILURE_REASON%"
}`

// An accessLog writes a line for each record in the background, so a full disk holds up no traffic.
type accessLog struct {
	spec   plan.AccessLogs
	format func(*record) []byte
	queue  *logging.Queue
	// unknown has the format's variables that the proxy has no value for.
	unknown []string
}

func (c *config) compileAccessLog(old *config, options Options) {
	spec := c.plan.Proxy.AccessLogs
	if spec == nil {
		return
	}
	if c.accessLog = old.accessLog; c.accessLog == nil || c.accessLog.spec != *spec {
		var err error
		if c.accessLog, err = openAccessLog(*spec, options); err != nil {
			c.problemf("Cannot write the access log: %v", err)
			return
		}
	}
	if unknown := c.accessLog.unknown; len(unknown) > 0 {
		c.problemf("The access log's format has variables that only Envoy knows: %s", strings.Join(unknown, ", "))
	}
}

func openAccessLog(spec plan.AccessLogs, options Options) (*accessLog, error) {
	l := &accessLog{spec: spec}
	if spec.TextFormat != "" {
		var t template
		t, l.unknown = parseTemplate(strings.TrimSuffix(spec.TextFormat, "\n"))
		l.format = func(r *record) []byte { return []byte(t.expand(r, "-")) }
	} else {
		var shape any
		if err := json.Unmarshal([]byte(cmp.Or(spec.JSONFormat, defaultLogFormat)), &shape); err != nil {
			return nil, fmt.Errorf("JSONFormat: %w", err)
		}
		fill := l.compileJSON(shape)
		l.format = func(r *record) []byte {
			line, _ := json.Marshal(fill(r)) // it holds only what JSON does
			return line
		}
	}

	output := logging.Output{
		Name:           "access log",
		MaxQueuedBytes: maxQueuedLogBytes,
		Failed:         func(err error) { options.Logger.Warn("Cannot write the access log", "error", err) },
		Gap: func(lost int) logging.Line {
			return logging.Line{Text: fmt.Appendf(nil, "{\"lost_lines\":%d}\n", lost), Level: slog.LevelWarn}
		},
	}
	destination := options.Stdout
	switch spec.Type {
	case "stderr":
		destination = options.Stderr
	case "file":
		file, err := os.OpenFile(spec.Path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
		if err != nil {
			return nil, err
		}
		destination, output.Close = file, file.Close
	}
	output.Write = func(line logging.Line) error {
		_, err := destination.Write(line.Text)
		return err
	}
	l.queue = logging.NewQueue(output)
	return l, nil
}

// compileJSON returns a function that gives shape with the variables in its strings filled in.
func (l *accessLog) compileJSON(shape any) func(*record) any {
	switch shape := shape.(type) {
	case map[string]any:
		fields := map[string]func(*record) any{}
		for key, value := range shape {
			fields[key] = l.compileJSON(value)
		}
		return func(r *record) any {
			filled := make(map[string]any, len(fields))
			for key, fill := range fields {
				filled[key] = fill(r)
			}
			return filled
		}
	case []any:
		var items []func(*record) any
		for _, value := range shape {
			items = append(items, l.compileJSON(value))
		}
		return func(r *record) any {
			filled := make([]any, len(items))
			for at, fill := range items {
				filled[at] = fill(r)
			}
			return filled
		}
	case string:
		return l.compileJSONString(shape)
	}
	return func(*record) any { return shape }
}

// compileJSONString keeps Envoy's types: a number stays one, and a missing value is null.
func (l *accessLog) compileJSONString(text string) func(*record) any {
	t, unknown := parseTemplate(text)
	l.unknown = append(l.unknown, unknown...)
	slices.Sort(l.unknown)
	switch text {
	case "%DURATION%", "%BYTES_RECEIVED%", "%BYTES_SENT%", "%RESPONSE_CODE%":
		return func(r *record) any { return json.Number(t.expand(r, "")) }
	}
	return func(r *record) any {
		if value := t.expand(r, ""); value != "" {
			return value
		}
		return nil
	}
}

func (l *accessLog) write(r *record) {
	l.queue.Add(logging.Line{Text: append(l.format(r), '\n')})
}

func (l *accessLog) close() {
	_ = l.queue.Close() // a failed write has been reported already
}
