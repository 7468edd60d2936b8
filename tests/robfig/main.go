// Command robfig asks the parser that Kubernetes reads CronJobs' schedules with.
//
// Its input is a JSON array of questions. It prints a JSON array with, for each one, the first fire times in Unix
// seconds, or null if the parser refuses the schedule.
package main

import (
	"encoding/json"
	"log"
	"os"
	"time"
	_ "time/tzdata"

	"github.com/robfig/cron/v3"
)

type question struct {
	Schedule string
	After    int64
	Count    int
}

func (q question) answer() []int64 {
	schedule, err := cron.ParseStandard(q.Schedule)
	if err != nil {
		return nil
	}
	times := []int64{}
	for at := schedule.Next(time.Unix(q.After, 0).UTC()); !at.IsZero() && len(times) < q.Count; at = schedule.Next(at) {
		times = append(times, at.Unix())
	}
	return times
}

func main() {
	var questions []question
	if err := json.NewDecoder(os.Stdin).Decode(&questions); err != nil {
		log.Fatal(err)
	}
	answers := make([][]int64, len(questions))
	for index, q := range questions {
		answers[index] = q.answer()
	}
	if err := json.NewEncoder(os.Stdout).Encode(answers); err != nil {
		log.Fatal(err)
	}
}
