package shop;

import java.time.Duration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;
import tickline.Context;
import tickline.jdbc.Job;
import tickline.jdbc.Jobs;
import tickline.spring.TicklineHandler;

@RestController
class Orders {
    record CloseOrder(long order) {}

    private static final Logger log = LoggerFactory.getLogger(Orders.class);

    private final JdbcClient db;
    private final Jobs jobs;
    private final Duration timeToPay;

    Orders(JdbcClient db, Jobs jobs, @Value("${shop.time-to-pay}") Duration timeToPay) {
        this.db = db;
        this.jobs = jobs;
        this.timeToPay = timeToPay;
    }

    /** The order and its timeout commit together, or neither does. */
    @PostMapping("/orders")
    @Transactional
    long place(@RequestParam String item, @RequestParam int quantity) {
        db.sql("INSERT INTO orders (item, quantity) VALUES (?, ?)")
                .params(item, quantity)
                .update();
        long order = db.sql("SELECT LAST_INSERT_ID()").query(Long.class).single();
        jobs.schedule(Job.named("close-" + order)
                .handler("close")
                .after(timeToPay)
                .payload(new CloseOrder(order))
                .maxAttempts(5));

        String reserve = "UPDATE stock SET quantity = quantity - :n WHERE item = :item AND :n BETWEEN 1 AND quantity";
        if (db.sql(reserve).param("n", quantity).param("item", item).update() == 0) {
            throw new ResponseStatusException(HttpStatus.CONFLICT, "that much is not in stock");
        }
        return order;
    }

    @PostMapping("/orders/{order}/payment")
    @Transactional
    void pay(@PathVariable long order) {
        if (!leaveOpen(order, "paid")) {
            throw new ResponseStatusException(HttpStatus.CONFLICT, "the order is not open");
        }
        jobs.cancel("close-" + order);
    }

    /** A payment in the last moment may be too late to cancel the run, so the order's state decides. */
    @TicklineHandler(value = "close", exactlyOnce = true)
    void close(Context ctx, CloseOrder job) {
        boolean closed = leaveOpen(job.order(), "closed");
        db.sql("INSERT INTO timeouts (order_id, closed) VALUES (?, ?)")
                .params(job.order(), closed)
                .update();
        if (closed) {
            db.sql(
                            "UPDATE stock JOIN orders USING (item) SET stock.quantity = stock.quantity + orders.quantity WHERE orders.id = ?")
                    .param(job.order())
                    .update();
            log.info("Closed order {}, which was due at {}", job.order(), ctx.fireAt());
        }
    }

    private boolean leaveOpen(long order, String state) {
        return db.sql("UPDATE orders SET state = ? WHERE id = ? AND state = 'open'")
                        .params(state, order)
                        .update()
                == 1;
    }
}
