package tickline.jdbc;

/** What is written to a column: an SQL expression with one parameter, and its value. */
record Cell(String sql, Object value) {
    static Cell of(Object value) {
        return new Cell("?", value);
    }
}
