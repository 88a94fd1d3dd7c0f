//go:build linux

// Package lab makes machines to break: each has a network namespace, a disk and
// at most one process. None of them outlives the tester or can reach the host's network.
package lab

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const scratchVariable = "MUSTER_LAB"

// Usable says what this host lacks for a lab.
func Usable() error {
	for _, tool := range []string{"ip", "nft", "strace", "mkfs.ext4", "mount", "nsenter"} {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("%w: run as root, with Debian's iproute2, nftables, strace, e2fsprogs, mount and util-linux", err)
		}
	}
	if err := isolated("true").Run(); err != nil {
		return fmt.Errorf("cannot make namespaces (%w): run as root, or in a privileged container", err)
	}
	return nil
}

func isolated(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS,
	}
	return cmd
}

// Enter runs this program again with args, as the first process of new network,
// mount and PID namespaces. When it ends, the kernel takes down all that it made.
func Enter(scratch string, output io.Writer, args ...string) error {
	cmd := isolated("/proc/self/exe", args...)
	cmd.Env = []string{scratchVariable + "=" + scratch, "PATH=" + os.Getenv("PATH")} // no CONSUL_* and no proxy
	cmd.Stdout, cmd.Stderr = output, os.Stderr
	if _, err := cmd.StdinPipe(); err != nil { // closes when this process ends; see New
		return err
	}
	return cmd.Run()
}

// Inside reports whether this process is the one that Enter started.
func Inside() bool { return os.Getpid() == 1 && Scratch() != "" }

// Scratch returns the directory that was given to Enter.
func Scratch() string { return os.Getenv(scratchVariable) }

// Lab is a switch and the machines on it.
type Lab struct {
	dir   string
	rules map[*string]bool
}

// New prepares the namespaces that Enter made. The machines' disks are kept in memory.
func New() (*Lab, error) {
	if !Inside() {
		return nil, errors.New("a lab can be made only in the namespaces that Enter makes")
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	dir := filepath.Join(Scratch(), "disks")
	err := errors.Join(
		os.Mkdir(dir, 0o700),
		syscall.Mount("proc", "/proc", "proc", 0, ""),
		syscall.Mount("tmpfs", "/run", "tmpfs", 0, ""), // where ip keeps its namespaces
		syscall.Mount("tmpfs", dir, "tmpfs", 0, ""),
	)
	if err != nil {
		return nil, fmt.Errorf("mount: %w", err)
	}
	return &Lab{dir: dir, rules: map[*string]bool{}}, feed(`
		link set lo up
		link add switch address 02:00:00:00:00:fe type bridge
		address add 10.0.0.254/24 dev switch
		link set switch up`, "ip", "-batch", "-")
}

func run(name string, args ...string) error { return feed("", name, args...) }

func feed(input, name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Stdin = strings.NewReader(input + "\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, output)
	}
	return nil
}
