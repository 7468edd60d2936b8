package tickline.spring;

import java.sql.Connection;
import java.sql.SQLException;
import java.util.function.Consumer;
import javax.sql.DataSource;
import org.springframework.jdbc.datasource.DataSourceUtils;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.DefaultTransactionDefinition;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import tickline.jdbc.ExactlyOnce;
import tickline.jdbc.Jobs;

/** Spring's transactions, as the SDK asks for them. */
final class SpringJdbc {
    private SpringJdbc() {}

    /** Joins the caller's transaction. With none, each call commits by itself. */
    record Connections(DataSource dataSource) implements Jobs.Connections {
        @Override
        public <T> T use(Jobs.SqlFunction<T> work) throws SQLException {
            Connection connection = DataSourceUtils.doGetConnection(dataSource);
            try {
                T result = work.apply(connection);
                if (!TransactionSynchronizationManager.isActualTransactionActive() && !connection.getAutoCommit()) {
                    connection.commit();
                }
                return result;
            } finally {
                DataSourceUtils.releaseConnection(connection, dataSource);
            }
        }
    }

    /** Unlike {@code @Transactional}, it rolls back on checked exceptions too, because they fail the run. */
    record Transactions(DataSource dataSource, PlatformTransactionManager manager) implements ExactlyOnce.Transactions {
        @Override
        public Object run(ExactlyOnce.Work work, Consumer<Connection> afterwards) throws Exception {
            TransactionStatus transaction = manager.getTransaction(
                    new DefaultTransactionDefinition(TransactionDefinition.PROPAGATION_REQUIRES_NEW));
            Object result;
            try {
                if (!TransactionSynchronizationManager.hasResource(dataSource)) {
                    throw new IllegalStateException(
                            "the transaction manager does not manage the DataSource, so a run's key would not commit with its work");
                }
                Connection connection = DataSourceUtils.doGetConnection(dataSource);
                TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                    @Override
                    public void afterCompletion(int status) {
                        afterwards.accept(connection);
                    }
                });
                result = work.call(connection);
            } catch (Throwable e) {
                try {
                    manager.rollback(transaction);
                } catch (RuntimeException unfinished) {
                    e.addSuppressed(unfinished);
                }
                throw e;
            }
            manager.commit(transaction);
            return result;
        }
    }
}
