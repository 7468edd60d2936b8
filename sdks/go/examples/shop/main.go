// Shop closes each order that is not paid within half an hour, and puts its item back in stock.
//
//	shop place ORDER
//	shop pay ORDER
//	shop work
//
// SHOP_DSN names a MySQL schema that has Tickline's tables, such as user:password@tcp(localhost:3306)/tickline. The
// worker also reads TICKLINE_KAFKA_BROKERS.
package main

import (
	"context"
	"database/sql"
	"errors"
	"log"
	"os"
	"strconv"
	"time"

	_ "github.com/go-sql-driver/mysql"

	"tickline.invalid/tickline"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	db, err := sql.Open("mysql", os.Getenv("SHOP_DSN"))
	if err != nil {
		return err
	}
	defer db.Close()
	shop, err := openShop(ctx, db)
	if err != nil {
		return err
	}
	if len(args) == 1 && args[0] == "work" {
		w := tickline.Must(tickline.FromEnv(jobs.Line))
		tickline.Handle(w, "close", tickline.Once(shop.store, closeOrder))
		w.Main()
		return nil
	}
	if len(args) == 2 {
		switch order, err := strconv.ParseInt(args[1], 10, 64); {
		case err == nil && args[0] == "place":
			return shop.place(ctx, order, 30*time.Minute)
		case err == nil && args[0] == "pay":
			return shop.pay(ctx, order)
		}
	}
	return errors.New("usage: shop place ORDER | shop pay ORDER | shop work, where ORDER is a number")
}
