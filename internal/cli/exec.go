package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/hashicorp/consul/api"

	"muster/internal/node/rexec"
)

var _ = register(command{
	name:     "exec",
	args:     "COMMAND...",
	synopsis: "Run a command on many nodes",
	help: `Only agents with disable_remote_exec = false take part. If COMMAND is "-", a
script is read from standard input. Exits 2 if the command failed anywhere, and
1 if no node answered, or one began it and then fell silent.`,
	reach: toServers,
	setup: execCommand,
})

type execRequest struct {
	job     rexec.Job
	filters api.UserEvent
	prefix  string
	delay   time.Duration
	verbose bool
}

func execCommand(flags *flag.FlagSet) action {
	var request execRequest
	flags.StringVar(&request.filters.NodeFilter, "node", "", "Run only on nodes whose name matches this `regexp`")
	flags.StringVar(&request.filters.ServiceFilter, "service", "", "Run only on nodes with a service that matches this `regexp`")
	flags.StringVar(&request.filters.TagFilter, "tag", "", "With -service, require a tag that matches this `regexp`")
	flags.StringVar(&request.prefix, "prefix", "_rexec", "The KV `prefix` for the job and its output")
	flags.DurationVar(&request.job.Wait, "wait", 2*time.Second, "Stop once no node has been heard from for this long")
	flags.DurationVar(&request.delay, "wait-repl", 0, "Pause between storing the job and announcing it")
	flags.BoolVar(&request.verbose, "verbose", false, "Print each step")
	shell := flags.Bool("shell", true, "Run COMMAND through each agent's $SHELL")
	return func(c *call) (err error) {
		request.prefix = strings.Trim(request.prefix, "/")
		switch job, line := &request.job, strings.Join(c.args, " "); {
		case request.filters.TagFilter != "" && request.filters.ServiceFilter == "":
			return usageErrorf("Cannot provide tag filter without service filter.")
		case job.Wait <= 0:
			return usageErrorf("-wait must be over 0")
		case strings.TrimSpace(line) == "":
			return usageErrorf("Must specify a command to execute")
		case line == "-" && !*shell:
			return usageErrorf("A script from standard input needs the shell")
		case line == "-":
			if job.Script, err = io.ReadAll(c.stdin); err != nil {
				return fmt.Errorf("Failed to read the script: %w", err)
			} else if len(job.Script) == 0 {
				return errors.New("The script on standard input is empty")
			}
		case *shell:
			job.Command = line
		default:
			job.Args = c.args
		}
		return c.exec(request)
	}
}

func (c *call) exec(request execRequest) error {
	session, err := c.startSession(api.SessionEntry{Name: "Remote Exec", Behavior: api.SessionBehaviorDelete})
	if err != nil {
		return fmt.Errorf("Failed to create session: %w", err)
	}
	defer session.end()
	ctx, stop := untilInterrupted()
	defer stop()
	defer context.AfterFunc(session.ctx, stop)()

	report := &execReport{terminal: c.terminal, verbose: request.verbose, running: map[string][]byte{}}
	report.stepf("Created remote execution session: %s", session.id)
	sender := rexec.Sender{Client: c.client, Prefix: request.prefix, Session: session.id}
	if err := sender.Store(ctx, request.job); err != nil {
		return fmt.Errorf("Failed to store the job: %w", err)
	}
	report.stepf("Uploaded remote execution spec")
	select {
	case <-ctx.Done():
	case <-time.After(request.delay):
	}
	id, err := sender.Announce(ctx, request.filters)
	if err != nil {
		return fmt.Errorf("Failed to fire event: %w", err)
	}
	report.stepf("Fired remote execution event: %s", id)

	err = sender.Listen(ctx, request.job.Wait, report)
	outcome := report.finish()
	switch {
	case err == nil:
		return outcome
	case ctx.Err() != nil:
		return errors.New("Stopped listening; commands that have begun go on")
	}
	return fmt.Errorf("Failed to read results: %w", err)
}
