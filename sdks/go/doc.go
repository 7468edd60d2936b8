// Package tickline runs and schedules the jobs of Tickline, a job scheduler on MySQL and Kafka.
//
// A [Worker] takes the runs of one line from Kafka, and calls the functions that were given to [Handle]:
//
//	w, err := tickline.FromEnv("orders")
//	if err != nil {
//		return err
//	}
//	tickline.Handle(w, "close", func(ctx tickline.Context, job CloseOrder) error {
//		ctx.Logger().Info("closing", "order", job.Order)
//		return nil
//	})
//	return w.Run(ctx)
//
// After a fault a run may come again with the same key. [Once] makes a handler's writes to MySQL happen exactly once all
// the same. [Jobs] adds, moves and cancels jobs in the caller's transaction. Package ticklinetest calls a handler with
// no server.
package tickline
