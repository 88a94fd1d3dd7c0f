package redirect

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
)

// Apply installs the rules in the network namespace at a path, or in this process's if it is
// empty. It covers IPv6 too, over which callers could otherwise get round the proxy.
func (r Rules) Apply(namespace string) error {
	if runtime.GOOS != "linux" {
		return errors.New("traffic can be redirected only on Linux")
	}
	if err := (firewall{namespace, "iptables"}).install(r.script(false)); err != nil {
		return err
	}
	if _, err := os.Stat("/proc/net/if_inet6"); errors.Is(err, os.ErrNotExist) {
		return nil // the kernel has no IPv6
	}
	return firewall{namespace, "ip6tables"}.install(r.script(true))
}

type firewall struct {
	namespace string
	program   string
}

func (f firewall) install(script string) error {
	for _, hook := range [][2]string{{"PREROUTING", inboundChain}, {"OUTPUT", outboundChain}} {
		if hooked := f.run("", f.program, "--wait", "-t", "nat", "-C", hook[0], "-j", hook[1]) == nil; !hooked {
			script += fmt.Sprintf("-A %s -j %s\n", hook[0], hook[1])
		}
	}
	return f.run(script+"COMMIT\n", f.program+"-restore", "--wait", "--noflush")
}

func (f firewall) run(input string, command ...string) error {
	program := command[0]
	if f.namespace != "" {
		command = append([]string{"nsenter", "--net=" + f.namespace, "--"}, command...)
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(output))
	}
	return nil
}
