//go:build browser && !prebuilt

package browser

// As in package e2e, this makes a change to the binary run the tests again. The tag
// prebuilt leaves it out, which saves linking the product into a run with -binary.
import _ "muster/internal/cli"
