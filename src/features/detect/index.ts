export { detect, type Detection, detectOn } from "./detect.ts";
