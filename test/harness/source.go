package harness

// SourceDir returns the root of Muster's own module. The binary is built there, so
// that the module in test/tools cannot change the versions of its dependencies.
func SourceDir() (string, error) {
	return outputIn("", "go", "list", "-m", "-f", "{{.Dir}}", "muster")
}

// Build builds this tree's binary into an absolute path, with further flags for go build.
func Build(path string, flags ...string) error {
	source, err := SourceDir()
	if err != nil {
		return err
	}
	args := append([]string{"build", "-o", path}, flags...)
	_, err = outputIn(source, "go", append(args, "./cmd/muster")...)
	return err
}
