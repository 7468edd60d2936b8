/**
 * Tickline's Java SDK. Start with {@link tickline.Worker} to run jobs, and with {@link tickline.jdbc.Jobs} to schedule
 * them.
 */
package tickline;
