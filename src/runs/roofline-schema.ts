export { bandwidthSchema as bandwidth, rooflineSchema as roofline } from "../hardware/schema.ts";
