import {
  create,
  fromBinary,
  toBinary,
  type DescMessage,
  type Message,
  type MessageInitShape,
  type MessageShape,
} from "@bufbuild/protobuf";
import { malformedReply } from "../errors.js";
import { decodeBatch, decodeReserve, encodeBatch, encodeReserve } from "./reserve-codec.js";

const ENCODERS: Partial<Record<string, (message: never) => Uint8Array | undefined>> = {
  CheckAndReserveRequest: encodeReserve,
  BatchRequest: encodeBatch,
};
const DECODERS: Partial<Record<string, (bytes: Uint8Array) => Message | undefined>> = {
  CheckAndReserveResponse: decodeReserve,
  BatchResponse: decodeBatch,
};

export function encode<D extends DescMessage>(schema: D, message: MessageInitShape<D>): Uint8Array {
  const whole = create(schema, message);
  return ENCODERS[schema.name]?.(whole as never) ?? toBinary(schema, whole);
}

export function decode<D extends DescMessage>(schema: D, bytes: Uint8Array): MessageShape<D> {
  try {
    const plain = DECODERS[schema.name]?.(bytes) as MessageShape<D> | undefined;
    return plain ?? fromBinary(schema, bytes);
  } catch (error) {
    throw malformedReply(`the reply is not a ${schema.name}: ${String(error)}`);
  }
}
