package logging

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
)

// moduleKey is the attribute that, given to Logger.With, names a part of the agent.
const moduleKey = "module"

// handler is the slog.Handler of a Log. Groups become dotted keys.
type handler struct {
	log    *Log
	module string
	group  string // empty, or ends in a dot
	attrs  []slog.Attr
}

func (h *handler) Enabled(_ context.Context, level slog.Level) bool {
	return int64(level) >= h.log.wanted.Load()
}

func (h *handler) Handle(_ context.Context, record slog.Record) error {
	attrs := slices.Clip(h.attrs)
	record.Attrs(func(attr slog.Attr) bool {
		attrs = appendAttr(attrs, h.group, attr)
		return true
	})
	h.log.record(newEntry(record.Level, h.module, clip(record.Message), attrs))
	return nil
}

func (h *handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	child := *h
	child.attrs = slices.Clip(h.attrs)
	for _, attr := range attrs {
		if attr.Key == moduleKey {
			child.module += "." + attr.Value.String()
		} else {
			child.attrs = appendAttr(child.attrs, h.group, attr)
		}
	}
	return &child
}

func (h *handler) WithGroup(name string) slog.Handler {
	child := *h
	child.group += name + "."
	return &child
}

func appendAttr(attrs []slog.Attr, group string, attr slog.Attr) []slog.Attr {
	value := attr.Value.Resolve()
	switch value.Kind() {
	case slog.KindGroup:
		if attr.Key != "" {
			group += attr.Key + "."
		}
		for _, member := range value.Group() {
			attrs = appendAttr(attrs, group, member)
		}
		return attrs
	case slog.KindAny:
		// Take the text now: a repeat is reported later, when the value may have changed.
		value = slog.StringValue(value.String())
	}
	if attr.Key == "" {
		return attrs
	}
	if value.Kind() == slog.KindString {
		value = slog.StringValue(clip(value.String()))
	}
	return append(attrs, slog.Attr{Key: group + attr.Key, Value: value})
}

// maxTextBytes bounds a message or a value, which may quote a caller's megabyte.
const maxTextBytes = 16 << 10

func clip(text string) string {
	if len(text) <= maxTextBytes {
		return text
	}
	return text[:maxTextBytes] + "... (" + strconv.Itoa(len(text)) + " bytes)"
}
