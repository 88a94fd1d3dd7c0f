package check

import (
	"context"

	"muster/internal/lib/process"
	"muster/internal/model"
)

func probeScript(ctx context.Context, def model.CheckDefinition) Result {
	output := capture(def.OutputMaxSize)
	cmd := process.Command(ctx, def.Args)
	cmd.Stdout, cmd.Stderr = output, output
	code, err := process.Run(cmd)
	switch {
	case err != nil:
		return failed("%v", err)
	case ctx.Err() != nil: // Windows reports a kill as exit code 1
		return Result{model.Critical, output.String()}
	}
	return Result{exitStatus(code), output.String()}
}

// exitStatus reads an exit code as Nagios plugins mean it.
func exitStatus(code int) model.Status {
	switch code {
	case 0:
		return model.Passing
	case 1:
		return model.Warning
	}
	return model.Critical
}
