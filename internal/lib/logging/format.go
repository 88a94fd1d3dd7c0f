package logging

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	gsyslog "github.com/hashicorp/go-syslog"
)

// entry is one line of the log, before it is formatted.
type entry struct {
	time    time.Time
	level   slog.Level
	module  string
	message string
	attrs   []slog.Attr // resolved, with no groups
}

func newEntry(level slog.Level, module, message string, attrs []slog.Attr) *entry {
	return &entry{time.Now(), level, module, message, attrs}
}

type levelName struct {
	name     string
	priority gsyslog.Priority
}

// levelOf gives syslog the priorities that Consul does, so that filters carry over.
func levelOf(level slog.Level) levelName {
	switch {
	case level >= slog.LevelError:
		return levelName{"ERROR", gsyslog.LOG_ERR}
	case level >= slog.LevelWarn:
		return levelName{"WARN", gsyslog.LOG_WARNING}
	case level >= slog.LevelInfo:
		return levelName{"INFO", gsyslog.LOG_NOTICE}
	case level >= slog.LevelDebug:
		return levelName{"DEBUG", gsyslog.LOG_INFO}
	}
	return levelName{"TRACE", gsyslog.LOG_DEBUG}
}

// format returns exactly one line, whatever the entry holds.
func (e *entry) format(asJSON bool) []byte {
	if asJSON {
		return e.formatJSON()
	}
	line := e.time.AppendFormat(nil, "2006-01-02T15:04:05.000Z0700")
	line = fmt.Appendf(line, " %-7s %s: ", "["+levelOf(e.level).name+"]", e.module)
	line = appendText(line, e.message, isUnprintable)
	if len(e.attrs) > 0 {
		line = append(line, ':')
	}
	for _, attr := range e.attrs {
		line = appendText(append(line, ' '), attr.Key, isUnprintable)
		line = appendText(append(line, '='), attr.Value.String(), endsValue)
	}
	return append(line, '\n')
}

// appendText quotes text that could forge a line or a field, or drive a terminal.
func appendText(line []byte, text string, needsQuotes func(rune) bool) []byte {
	if text == "" || strings.ContainsFunc(text, needsQuotes) {
		return strconv.AppendQuote(line, text)
	}
	return append(line, text...)
}

func isUnprintable(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }
func endsValue(r rune) bool     { return r == ' ' || r == '"' || r == '=' || isUnprintable(r) }

func (e *entry) formatJSON() []byte {
	fields := map[string]any{}
	for _, attr := range e.attrs {
		switch attr.Value.Kind() {
		case slog.KindBool, slog.KindInt64, slog.KindUint64:
			fields[attr.Key] = attr.Value.Any()
		default:
			fields[attr.Key] = attr.Value.String()
		}
	}
	fields["@timestamp"] = e.time.Format("2006-01-02T15:04:05.000000Z07:00")
	fields["@level"] = strings.ToLower(levelOf(e.level).name)
	fields["@module"] = e.module
	fields["@message"] = e.message
	line, _ := json.Marshal(fields) // strings, integers and booleans cannot fail
	return append(line, '\n')
}
