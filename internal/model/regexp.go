package model

import (
	"fmt"
	"regexp"
	"regexp/syntax"
)

// MaxRegexpSize bounds a regular expression by its parts once each repeat is written
// out. Compiling and matching cost in proportion, and "a{1000}" has a thousand.
const MaxRegexpSize = 4096

// CompileRegexp is regexp.Compile for an expression that a caller brought.
func CompileRegexp(expression string) (*regexp.Regexp, error) {
	if _, err := MeasureRegexp(expression); err != nil {
		return nil, err
	}
	return regexp.Compile(expression)
}

// MeasureRegexp returns the parts of an expression without compiling it, or why CompileRegexp would fail.
func MeasureRegexp(expression string) (int, error) {
	parsed, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return 0, err
	}
	size := regexpSize(parsed)
	if size > MaxRegexpSize {
		return 0, fmt.Errorf("the regular expression has %d parts with its repeats written out, and the limit is %d", size, MaxRegexpSize)
	}
	return size, nil
}

func regexpSize(re *syntax.Regexp) int {
	if re.Op == syntax.OpLiteral {
		return len(re.Rune)
	}
	size := 0
	for _, sub := range re.Sub {
		size += regexpSize(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size + 1
}
