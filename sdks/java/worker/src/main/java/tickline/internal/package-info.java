/**
 * The worker's insides. Nothing here is for use outside the SDK, and anything may change.
 *
 * <ul>
 *   <li>{@code Engine} is the protocol, with no I/O and no clock of its own. {@code Runs}, {@code Slots},
 *       {@code Demand}, {@code Outbox} and {@code DatabaseClock} are its parts.
 *   <li>{@code Monitor} holds the engine's one lock, and lets threads wait for the engine's decisions.
 *   <li>{@code Session} starts those threads: {@code Intake}, {@code ControlReader}, {@code Reporter} and a timer.
 *   <li>{@code RunContext} is what a handler sees, and {@code Handlers} runs it.
 * </ul>
 */
package tickline.internal;
