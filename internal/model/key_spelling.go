package model

import (
	"slices"
	"strings"
)

// TidyKey returns the spelling that a key is stored under: like a path, with no
// slash at its start, and no empty or "." parts. A final slash stays.
//
// A ".." part is refused. Resolving it would let a name that a program was given
// reach out of the program's folder.
func TidyKey(key string) (string, error) {
	if !strings.HasPrefix(key, "/") && !strings.HasPrefix(key, ".") && !strings.Contains(key, "//") && !strings.Contains(key, "/.") {
		return key, nil
	}
	parts := strings.Split(key, "/")
	if slices.Contains(parts, "..") {
		return "", ErrInvalid.Errorf(`key %.200q has ".." as a part: give the key's own path`, key)
	}
	folder := isFiller(parts[len(parts)-1])
	tidied := strings.Join(slices.DeleteFunc(parts, isFiller), "/")
	if folder && tidied != "" {
		tidied += "/"
	}
	return tidied, nil
}

// TidyKeyPrefix is TidyKey for a prefix, whose last part is only the start of a
// name: "app/." finds app/.env.
func TidyKeyPrefix(prefix string) (string, error) {
	end := strings.LastIndexByte(prefix, '/') + 1
	folder, err := TidyKey(prefix[:end])
	return folder + prefix[end:], err
}

// UntidyFolder returns the start of a key, through the first name after the first part
// that TidyKey would change: "/svc/" for /svc/web/port, and "a//b" for a//b.
func UntidyFolder(key string) string {
	end, untidy := 0, false
	for part := range strings.SplitAfterSeq(key, "/") {
		end += len(part)
		if name := strings.TrimSuffix(part, "/"); isFiller(name) || name == ".." {
			untidy = true
		} else if untidy {
			break
		}
	}
	return key[:end]
}

func isFiller(part string) bool { return part == "" || part == "." }
