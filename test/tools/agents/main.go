// Agents runs many real agents in one process, for the fleet benchmark. Each argument is one
// agent's configuration file. It ends when any agent does.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/http"
	_ "net/http/pprof"
	"os"

	"muster/internal/agent"
	"muster/internal/config"
)

func main() {
	debug := flag.String("debug", "", "serve Go's profiles at this `address`")
	flag.Parse()
	if *debug != "" {
		go func() { log.Fatal(http.ListenAndServe(*debug, nil)) }()
	}
	ended := make(chan error)
	for _, path := range flag.Args() {
		a, err := agent.Start(&config.Sources{Paths: []string{path}}, os.Stdout)
		if err != nil {
			log.Fatalf("%s: %v", path, err)
		}
		go func() {
			<-a.Done()
			ended <- fmt.Errorf("%s: the agent has ended: %w", path, a.Err())
		}()
	}
	log.Fatal(<-ended)
}
