// Package cli is Muster's command line, with Consul's commands, flags, output
// and exit codes. Apart from agent, commands reach Muster through the official
// Go client.
//
// A feature's file declares its commands with register; version.go is the
// shortest example. Help, completion and the check of the argument count come
// from the declaration.
package cli

import (
	"io"
	"path/filepath"
	"strings"

	"github.com/hashicorp/cli"

	"muster/internal/lib/process"
)

// Main runs a command line and returns its exit code. argv[0] only names the
// program in help, so a link called consul behaves the same.
func Main(argv []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if process.ServeHelper(argv) {
		return 0
	}
	term := terminal{
		program: strings.TrimSuffix(filepath.Base(argv[0]), ".exe"),
		stdin:   stdin,
		stdout:  stdout,
		stderr:  stderr,
	}
	if err := refuseUnsupported(argv[1:]); err != nil {
		return term.report(err)
	}
	app := &cli.CLI{
		Name:         term.program,
		Version:      versionText(),
		Args:         argv[1:],
		Commands:     map[string]cli.CommandFactory{},
		Autocomplete: true,
		HelpWriter:   stdout,
		ErrorWriter:  stderr,
	}
	for _, declared := range commands {
		app.Commands[declared.name] = func() (cli.Command, error) { return declared.bind(term), nil }
	}
	code, err := app.Run()
	if err != nil {
		return term.report(err)
	}
	if name := app.Subcommand(); name != "" && app.Commands[name] == nil && code != 0 {
		term.warnf("Unknown command %q", name) // the library only lists the known ones
	}
	return code
}
