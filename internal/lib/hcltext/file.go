package hcltext

import (
	"errors"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrTooLong is ReadText's error for a file that is over its limit.
var ErrTooLong = errors.New("the text is too long")

// Only a line feed ends a comment for the parsers.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ReadText returns a file as the parsers need it, whatever byte order mark and line ends
// it was saved with.
func ReadText(file io.Reader, maxBytes int) (string, error) {
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(decoded, int64(maxBytes)+1))
	if len(data) > maxBytes {
		return "", ErrTooLong
	}
	return lineEnds.Replace(string(data)), err
}

var (
	quotedValue = regexp.MustCompile(`(?s)(Unknown token|invalid literal): .*`)
	quotedKey   = regexp.MustCompile(`(?s)key '.*' expected`)
)

// Redact drops the text that a syntax error quotes, which may be a secret that lost its
// quotation marks. The position stays.
func Redact(err error) error {
	message := quotedValue.ReplaceAllString(err.Error(), "invalid value: text needs double quotes, and a backslash in it another")
	return errors.New(quotedKey.ReplaceAllString(message, "after the key before this, expected"))
}
