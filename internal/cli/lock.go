package cli

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
)

var _ = register(command{
	name:     "lock",
	args:     "PREFIX CHILD...",
	synopsis: "Run a command while holding a lock",
	help: `Waits for the lock under PREFIX, runs CHILD and releases the lock when it ends.
Signals are passed on to the child. If the lock is lost, the child gets SIGTERM
and, five seconds later, SIGKILL. Its whole process group ends before the lock
passes on, also if this command is killed or suspended.

A lock cannot stop a holder that was paused, so the child gets a number in
MUSTER_FENCING_TOKEN that is higher than that of any earlier holder.`,
	reach: toServers,
	setup: lock,
})

func lock(flags *flag.FlagSet) action {
	var request lockRequest
	flags.IntVar(&request.limit, "n", 1, "How many may hold the lock at once; above 1 it is a semaphore")
	flags.StringVar(&request.sessionName, "name", "", "The `name` of the lock's session")
	flags.IntVar(&request.retries, "monitor-retry", 3, "How many failed checks of the lock, a second apart, to ride out")
	flags.DurationVar(&request.timeout, "timeout", 0, "Give up if the lock is not free within this time")
	flags.DurationVar(&request.timeout, "try", 0, "The older name of -timeout")
	failWithChild := flags.Bool("child-exit-code", false, "Exit 2 if the child fails")
	passExitCode := flags.Bool("pass-exit-code", false, "Exit with the child's own code")
	passStdin := flags.Bool("pass-stdin", false, "Give standard input to the child")
	shell := flags.Bool("shell", true, "Run CHILD through $SHELL")
	verbose := flags.Bool("verbose", false, "Print each step")
	return func(c *call) error {
		request.prefix = strings.Trim(c.arg(0), "/")
		argv := c.args[1:]
		if argv[0] == "--" {
			argv = argv[1:]
		}
		switch {
		case request.limit < 1:
			return usageErrorf("Lock holder limit must be positive")
		case request.timeout < 0 || request.retries < 0:
			return usageErrorf("-timeout and -monitor-retry must not be negative")
		case request.prefix == "" || len(argv) == 0:
			return usageErrorf("Key prefix and child command must be specified")
		}
		if request.sessionName == "" {
			// Without the command line, which may hold a password: anyone can list sessions.
			request.sessionName = fmt.Sprintf("Muster lock at '%s'", request.prefix)
		}
		step := func(text string) {
			if *verbose {
				c.sayf("%s", text)
			}
		}
		signals := make(chan os.Signal, len(forwardedSignals))
		signal.Notify(signals, forwardedSignals...)
		defer signal.Stop(signals)

		step("Attempting lock acquisition")
		held, err := c.acquireLock(request, signals)
		if err != nil {
			return err
		}
		step("Starting handler")
		child := childCommand(c.terminal, argv, *shell, *passStdin, held.environment())
		code, err := runChild(child, signals, held.session)
		if errors.Is(err, errLockLost) {
			held.session.end()
			return err
		}
		step("Child terminated, releasing lock")
		if err := held.release(); err != nil {
			c.warnf("Lock release failed, so it is free only when its session ends: %v", err)
		}

		failure := fmt.Errorf("Error running handler: exit status %d", code)
		switch {
		case err != nil: // it never started
			return fmt.Errorf("Error running handler: %w", err)
		case code == 0:
			return nil
		case *passExitCode:
			return exitWith(code, nil)
		case *failWithChild:
			return exitWith(2, failure)
		}
		return exitWith(0, failure)
	}
}
