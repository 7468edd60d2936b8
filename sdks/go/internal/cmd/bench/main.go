// Bench is the worker that the benchmarks measure, with default settings, for the line that is its argument.
//
// Its handler "nothing" notes each start as the job's name, the fire time and the time of the start, both in
// microseconds since 1970. It answers each line of input with the starts since the last, and then an empty line. It ends
// with its input.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"tickline.invalid/tickline"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: bench LINE")
	}
	var mu sync.Mutex
	var starts []byte
	w := tickline.Must(tickline.FromEnv(os.Args[1]))
	tickline.Handle(w, "nothing", func(ctx tickline.Context, _ any) error {
		now := time.Now()
		mu.Lock()
		defer mu.Unlock()
		starts = fmt.Appendln(starts, ctx.Name, ctx.FireAt.UnixMicro(), now.UnixMicro())
		return nil
	})
	go func() {
		for requests := bufio.NewScanner(os.Stdin); requests.Scan(); {
			mu.Lock()
			answer := starts
			starts = nil
			mu.Unlock()
			if _, err := os.Stdout.Write(append(answer, '\n')); err != nil {
				log.Fatal(err)
			}
		}
		os.Exit(0)
	}()
	w.Main()
}
