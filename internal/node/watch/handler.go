package watch

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"

	apiwatch "github.com/hashicorp/consul/api/watch"

	"muster/internal/lib/loose"
	"muster/internal/lib/process"
	"muster/internal/model"
)

// A handler delivers an update to a program or URL, and writes its reply to output.
type handler func(ctx context.Context, update Update, output io.Writer) error

// Validate says what is wrong with a watch from a configuration file, if anything.
func Validate(params map[string]any) error {
	_, _, err := parse(params)
	return err
}

func parse(params map[string]any) (Query, handler, error) {
	query, err := parseQuery(params, "args", "handler")
	if err != nil {
		return query, nil, err
	}
	handle, err := parseHandler(query.plan.HandlerType, query.plan.Exempt)
	return query, handle, err
}

func parseHandler(kind string, settings map[string]any) (handler, error) {
	switch {
	case kind != "" && kind != "script" && kind != "http":
		return nil, fmt.Errorf(`handler_type is %q and must be "script" or "http"`, kind)
	case len(settings) != 1:
		return nil, errors.New(`a watch needs exactly one of args, handler and handler_type = "http"`)
	case kind == "http":
		return webhook(settings["http_handler_config"].(*apiwatch.HttpHandlerConfig))
	}
	var script struct {
		Args    []string
		Handler string
	}
	if _, err := loose.Decode(settings, &script); err != nil {
		return nil, err
	}
	if script.Handler != "" {
		script.Args = process.Shell(script.Handler)
	}
	if len(script.Args) == 0 || script.Args[0] == "" {
		return nil, errors.New("args or handler must start with the program to run")
	}
	return func(ctx context.Context, update Update, output io.Writer) error {
		return RunScript(ctx, script.Args, update, output, output)
	}, nil
}

func (u Update) encode() (io.Reader, error) {
	var body bytes.Buffer
	return &body, json.NewEncoder(&body).Encode(u.Result)
}

// RunScript runs a program with an update as JSON on its standard input.
func RunScript(ctx context.Context, args []string, update Update, stdout, stderr io.Writer) error {
	input, err := update.encode()
	if err != nil {
		return err
	}
	cmd := process.Command(ctx, args)
	cmd.Env = append(os.Environ(), fmt.Sprint("CONSUL_INDEX=", update.Index))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = input, stdout, stderr
	code, err := process.Run(cmd)
	if err == nil && code != 0 {
		return errors.New(cmd.ProcessState.String())
	}
	return err
}

func webhook(config *apiwatch.HttpHandlerConfig) (handler, error) {
	if err := model.ValidateRequest("path", config.Path, config.Method, config.Header); err != nil {
		return nil, fmt.Errorf("http_handler_config: %w", err)
	}
	if config.Timeout <= 0 {
		return nil, errors.New("http_handler_config: timeout must be over 0")
	}
	client := &http.Client{Timeout: config.Timeout, Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DisableKeepAlives:   true, // updates are far apart, and a post on a dead connection is not retried
		TLSHandshakeTimeout: config.Timeout,
		TLSClientConfig:     &tls.Config{InsecureSkipVerify: config.TLSSkipVerify},
	}}
	return func(ctx context.Context, update Update, output io.Writer) error {
		body, err := update.encode()
		if err != nil {
			return err
		}
		request, err := http.NewRequestWithContext(ctx, config.Method, config.Path, body)
		if err != nil {
			return err
		}
		for name, values := range config.Header {
			request.Header[http.CanonicalHeaderKey(name)] = values
		}
		if request.Header.Get("Content-Type") == "" {
			request.Header.Set("Content-Type", "application/json")
		}
		request.Header.Set("X-Consul-Index", strconv.FormatUint(update.Index, 10))
		request.Host = request.Header.Get("Host")
		response, err := client.Do(request)
		if err != nil {
			// Without the URL, whose path is often a webhook's secret.
			return fmt.Errorf("%s to %s: %w", request.Method, request.URL.Host, errors.Unwrap(err))
		}
		defer response.Body.Close()
		_, _ = io.CopyN(output, response.Body, loggedBytes) // the status alone decides
		if response.StatusCode/100 != 2 {
			return fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
		}
		return nil
	}, nil
}
