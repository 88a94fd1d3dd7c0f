package proxy

import (
	"bufio"
	"net/http"
	"strconv"
	"strings"
)

// These write HTTP/1 heads from parts that net/http has parsed and the proxy has checked. They
// frame each message anew, from the length that was used to read it, so two hops cannot disagree
// on where it ends. A bufio.Writer keeps its first error, for Flush to report.

// unknownLength is the ContentLength of a body that is sent in chunks.
const unknownLength = -1

func writeStrings(w *bufio.Writer, parts ...string) {
	for _, part := range parts {
		w.WriteString(part)
	}
}

func writeStatusLine(w *bufio.Writer, status int) {
	w.WriteString("HTTP/1.1 ")
	w.Write(strconv.AppendInt(w.AvailableBuffer(), int64(status), 10))
	writeStrings(w, " ", http.StatusText(status), "\r\n")
}

// writeFields leaves out Content-Length, which is for writeFraming.
func writeFields(w *bufio.Writer, header http.Header) {
	for name, values := range header {
		if name == "Content-Length" {
			continue
		}
		for _, value := range values {
			line := append(w.AvailableBuffer(), name...)
			line = append(line, ": "...)
			line = append(line, value...)
			w.Write(append(line, "\r\n"...))
		}
	}
}

func writeFraming(w *bufio.Writer, length int64, trailerNames []string) {
	if length != unknownLength {
		w.WriteString("Content-Length: ")
		w.Write(strconv.AppendInt(w.AvailableBuffer(), length, 10))
		w.WriteString("\r\n")
		return
	}
	w.WriteString("Transfer-Encoding: chunked\r\n")
	if len(trailerNames) > 0 {
		writeStrings(w, "Trailer: ", strings.Join(trailerNames, ", "), "\r\n")
	}
}

func writeChunk(w *bufio.Writer, data []byte) (int, error) {
	if len(data) == 0 { // an empty chunk would end the body
		return 0, nil
	}
	w.Write(strconv.AppendInt(w.AvailableBuffer(), int64(len(data)), 16))
	w.WriteString("\r\n")
	w.Write(data)
	_, err := w.WriteString("\r\n")
	return len(data), err
}

func writeLastChunk(w *bufio.Writer, trailer http.Header) {
	w.WriteString("0\r\n")
	writeFields(w, trailer)
	w.WriteString("\r\n")
}

// announcedTrailers returns the names that a message has promised to end with.
func announcedTrailers(trailer http.Header) (names []string) {
	cleanHeader(trailer)
	for name := range trailer {
		names = append(names, name)
	}
	return names
}
